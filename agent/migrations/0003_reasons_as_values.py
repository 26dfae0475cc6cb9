from typing import Any

from django.db import migrations, models

FROM_MENU = "(Chosen from a list of actions.)"
NOT_BOUGHT = " Nothing was bought. Do not try this call again."


def fill(apps: Any, schema_editor: Any) -> None:
    """Only a run that is still to end reads these values."""
    messages = apps.get_model("agent", "Message").objects
    unfinished = messages.filter(run__isnull=False, run__finished_at=None)
    unfinished.filter(speaker="model", text=FROM_MENU).update(from_menu=True)

    approvals = apps.get_model("approvals", "Approval").objects
    calls = apps.get_model("agent", "ToolCall").objects.filter(message__in=unfinished)
    for call in calls.filter(result__endswith=NOT_BOUGHT).exclude(status="ok"):
        if not approvals.filter(call_id=call.pk).exists():
            call.ruled_out = call.result.removeprefix("Refused: ").removesuffix(NOT_BOUGHT)
            call.save(update_fields=["ruled_out"])


class Migration(migrations.Migration):
    dependencies = [("agent", "0002_latest_messages"), ("approvals", "0001_initial")]

    operations = [
        migrations.AddField(
            "message",
            "from_menu",
            models.BooleanField(
                default=False, help_text="The model picked its calls from a list, on a second try."
            ),
        ),
        migrations.AddField(
            "toolcall",
            "ruled_out",
            models.TextField(
                blank=True, help_text="Why the records ruled it out before it got an approval."
            ),
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
