from decimal import Decimal
from typing import Any

from django.db import migrations, models

from approvals import policy


def name_the_currency(apps: Any, schema_editor: Any) -> None:
    """A ceiling was in the packaged policy's currency."""
    for member in apps.get_model("approvals", "Member").objects.exclude(ceiling=None):
        amount = f"{Decimal(member.ceiling).normalize():f}"
        member.ceilings = {policy.current().limit.currency: amount}
        member.save(update_fields=["ceilings"])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_append_only")]

    operations = [
        migrations.AddField(
            "member",
            "ceilings",
            models.JSONField(
                blank=True,
                default=dict,
                help_text="The most that they may approve at once, in each currency. "
                "Empty means no ceiling.",
            ),
        ),
        migrations.RunPython(name_the_currency),
        migrations.RemoveField("member", "ceiling"),
        migrations.AddField(
            "token",
            "agents",
            models.JSONField(
                blank=True, default=list, help_text="The agents that it reaches. Empty means all."
            ),
        ),
        migrations.AddField(
            "control",
            "agent",
            models.CharField(
                blank=True,
                help_text="Whose limit or deadline it sets. Empty means the packaged agent's.",
                max_length=100,
            ),
        ),
    ]
