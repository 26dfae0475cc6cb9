"""Why a request or an allowance ended becomes a value, read from the sentence that held it."""

from typing import Any

from django.db import migrations, models
from django.db.models import Q

REASONS = [
    ("taken_back", "Whoever asked for it took it back."),
    ("set_aside", "They wrote something else instead of confirming."),
    ("overtaken", "Another request for the same thing was carried out first."),
    ("requoted", "The price or the facts changed after it was allowed."),
    ("revoked", "It was allowed, and a rejection came before it was carried out."),
    ("other_subject", "The call no longer concerns the same subject."),
    ("too_late", "It is too late for this offer."),
    ("unavailable", "The offer can no longer be had."),
    ("unclaimed", "It was not claimed in time."),
    ("tool_failed", "The call failed."),
    ("run_failed", "The run failed."),
    ("found_undone", "A reviewer found that it was not carried out."),
]
STORED = {**dict(REASONS), "set_aside": "The traveller wrote something else instead of confirming."}


def fill(apps: Any, schema_editor: Any) -> None:
    approvals = apps.get_model("approvals", "Approval").objects
    ended = approvals.filter(Q(outcome="withdrawn") | Q(use="failed"), closed_as="")
    for reason, sentence in STORED.items():
        said = Q(result__startswith=sentence) | Q(use="unused", note=sentence)
        ended.filter(said).update(closed_as=reason)
    ended.filter(outcome="withdrawn").update(closed_as="taken_back")
    # Before a call started, only its quote could fail.
    ended.filter(started_at=None).update(closed_as="unavailable")
    ended.update(closed_as="tool_failed")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0007_fill_running_totals")]

    operations = [
        migrations.AddField(
            "approval",
            "closed_as",
            models.CharField(blank=True, choices=REASONS, db_default="", default="", max_length=20),
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
