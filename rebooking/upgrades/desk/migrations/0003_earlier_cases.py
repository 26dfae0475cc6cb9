"""Bring what staff did before in line: their open chats, and who booked by hand."""

import json
from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef


def give_staff_their_chats(apps: Any, schema_editor: Any) -> None:
    written = apps.get_model("agent", "Message").objects.filter(
        speaker="staff",
        conversation__agent=OuterRef("agent"),
        conversation__subject=OuterRef("subject"),
        at__gte=OuterRef("opened_at"),
    )
    cases = apps.get_model("desk", "Case").objects.filter(closed_at=None).exclude(subject="")
    cases.filter(Exists(written)).update(has_chat=True)


def name_who_booked_by_hand(apps: Any, schema_editor: Any) -> None:
    approvals = apps.get_model("approvals", "Approval").objects
    orders = apps.get_model("approvals", "AuditEntry").objects.filter(action="case.ordered")
    for user_id, data in orders.values_list("user_id", "data"):
        ordered = approvals.filter(pk=json.loads(data)["approval"])
        ordered.filter(outcome="auto").update(decided_by=user_id)
        ordered.filter(outcome__in=["auto", "approved"], decided_by=user_id).update(
            waiting_since=None
        )


class Migration(migrations.Migration):
    dependencies = [("desk", "0002_replies_and_disruptions")]
    operations = [
        migrations.RunPython(give_staff_their_chats, migrations.RunPython.noop),
        migrations.RunPython(name_who_booked_by_hand, migrations.RunPython.noop),
    ]
