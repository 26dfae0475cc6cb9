"""Finding a subject's audit entries, and what they hold."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from approvals.audit.writing import CALL, VERDICTS
from approvals.models import Approval, AuditDetail, AuditEntry


def about(subjects: Collection[str], agent: str | None = None) -> QuerySet[AuditEntry]:
    """The entries of these subjects: one agent's, or else anyone's."""
    approvals = Approval.objects.filter(subject__in=subjects)
    details = AuditDetail.objects.filter(subject__in=subjects)
    if agent is not None:
        # Early entries do not say whose subject theirs is.
        approvals, details = approvals.filter(agent=agent), details.filter(agent__in=(agent, ""))
    of_approvals = AuditEntry.objects.filter(approval_id__in=approvals.values("pk"))
    # A union, because with OR PostgreSQL would read the whole log.
    return AuditEntry.objects.filter(pk__in=of_approvals.values("pk").union(details.values("pk")))


def current_subject() -> Coalesce:
    """An expression for what an entry's subject is called now."""
    approval = Approval.objects.filter(pk=OuterRef("approval_id"))
    return Coalesce(Subquery(approval.values("subject")), "detail__subject", "subject")


def values_of(entries: Sequence[AuditEntry]) -> list[dict[str, Any]]:
    """Each entry's `ERASABLE` values, unless erased. Select its `detail` with it."""
    ids = {entry.approval_id for entry in entries}
    verdicts = AuditEntry.objects.filter(approval_id__in=ids - {None}, action__in=VERDICTS)
    calls = defaultdict(list)
    for pk, approval_id, data, values in verdicts.order_by("pk").values_list(
        "pk", "approval_id", "data", "detail__values"
    ):
        # Early entries hold their call themselves.
        held = parsed(values or data)
        calls[approval_id].append((pk, {name: held[name] for name in CALL if name in held}))

    def of(entry: AuditEntry) -> dict[str, Any]:
        earlier = [call for pk, call in calls[entry.approval_id] if pk <= entry.pk]
        own = getattr(entry, "detail", None)
        return {**(earlier[-1] if earlier else {}), **parsed(own and own.values)}

    return list(map(of, entries))


def parsed(text: str | None) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError):  # A tampered entry must still be shown.
        return {"unreadable": text}
