import json

from django.apps.registry import Apps
from django.db import migrations

LOOSE = "FROM approvals_auditentry WHERE approval_id IS NULL AND subject <> ''"


def name_edited_records(apps: Apps, schema_editor: object) -> None:
    entries = apps.get_model("approvals", "AuditEntry").objects
    details = apps.get_model("approvals", "AuditDetail").objects
    for entry in entries.filter(outcome="", action__in=["flight.edited", "hotel.edited"]):
        details.update_or_create(entry=entry, defaults={"subject": json.loads(entry.data)["id"]})


class Migration(migrations.Migration):
    """An entry that has a subject and no approval is found through its detail."""

    dependencies = [("approvals", "0004_erasable_values")]

    operations = [
        migrations.RunSQL(
            [
                "UPDATE approvals_auditdetail SET subject = loose.subject "
                f"FROM (SELECT id, subject {LOOSE}) AS loose WHERE entry_id = loose.id",
                "INSERT INTO approvals_auditdetail "
                '(entry_id, note, address, user_agent, "values", agent, subject) '
                f"SELECT id, '', '', '', '', '', subject {LOOSE} AND detail_digest = ''",
            ],
            migrations.RunSQL.noop,
        ),
        migrations.RunPython(name_edited_records, migrations.RunPython.noop),
    ]
