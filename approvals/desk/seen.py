"""What a page showed of a request. It travels signed in the page's form, so that a decision is
checked against, and recorded with, what its reviewer really had on screen."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.core import signing

from approvals.models import Approval, AuditEntry
from approvals.presenters import RequestWarning

Rows = dict[str, Any]
"""Lists of sentences under their headings, so that they read the same after any upgrade."""

DECISIONS = (
    "approval.first_approved",
    "approval.approved",
    "approval.rejected",
    "approval.modified",
)


class Seen(NamedTuple):
    warning_keys: list[str]
    rows: Rows | None


def sign(approval: Approval, warnings: Sequence[RequestWarning], rows: Rows) -> str:
    rows = {"Warnings": [warning.words for warning in warnings], **rows}
    seen = Seen([one.key for one in warnings], {name: told for name, told in rows.items() if told})
    return _signer(approval).sign_object(seen, compress=True)


def read(approval: Approval, signed: str) -> Seen:
    """A form that cannot prove what it showed counts as having shown nothing."""
    try:
        return Seen(*_signer(approval).unsign_object(signed))
    except signing.BadSignature:
        return Seen([], None)


def recorded(approval: Approval) -> list[tuple[AuditEntry, Rows]]:
    """For each person who answered at the desk, unless it has been erased."""
    entries = AuditEntry.objects.filter(approval_id=approval.pk, action__in=DECISIONS)
    kept = entries.filter(detail__values__gt="").select_related("user", "detail").order_by("pk")
    return [(one, rows) for one in kept if (rows := json.loads(one.detail.values).get("seen"))]


def _signer(approval: Approval) -> signing.Signer:
    return signing.Signer(salt=f"seen:{approval.pk}")
