"""Hand cases over to `approvals`, and fill in what the first release did not record."""

import json
from typing import Any

from django.db import migrations
from django.db.models import Exists, F, OuterRef, TextField, Value
from django.db.models.functions import Coalesce

from rebooking.upgrades.handover import copy, move_permissions


def hand_over(apps: Any, schema_editor: Any) -> None:
    """Presence is left behind: it stands for open sockets, and the upgrade has closed them."""
    cases = apps.get_model("desk", "Case").objects.values(
        *("id", "agent", "subject", "key", "opened_at", "closed_at"),
        *("claimed_by_id", "closed_by_id"),
        needed_by=F("departs"),
        place=F("airport"),
        search_words=F("spellings"),
    )
    copy(cases, apps.get_model("approvals", "Case"))
    causes = apps.get_model("desk", "Cause").objects.values(
        *("case_id", "why", "queue", "at", "approval_id", "run_id", "conversation_id"),
        error=Coalesce("run__error", Value(""), output_field=TextField()),
    )
    copy(causes.order_by("pk"), apps.get_model("approvals", "Cause"))
    move_permissions(apps, "desk")


def give_staff_their_chats(apps: Any, schema_editor: Any) -> None:
    written = apps.get_model("agent", "Message").objects.filter(
        speaker="staff",
        conversation__agent=OuterRef("agent"),
        conversation__subject=OuterRef("subject"),
        at__gte=OuterRef("opened_at"),
    )
    cases = apps.get_model("approvals", "Case").objects.filter(closed_at=None).exclude(subject="")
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
    dependencies = [
        ("desk", "0001_initial"),
        ("approvals", "0009_cases_and_deliveries"),
        ("auth", "0012_alter_user_first_name_max_length"),
        ("contenttypes", "0002_remove_content_type_name"),
    ]
    operations = [
        migrations.RunPython(hand_over),
        migrations.RunPython(give_staff_their_chats),
        migrations.RunPython(name_who_booked_by_hand),
        migrations.DeleteModel("Cause"),
        migrations.DeleteModel("Case"),
        migrations.DeleteModel("Presence"),
    ]
