"""The few earlier requests that bear on a call, each found by an index."""

import hashlib
import json
from uuid import UUID

from django.db.models import QuerySet

from approvals import statements
from approvals.models import Approval, Budget, Replacement, Use


def in_run(budget: Budget, run_id: UUID | None) -> list[Approval]:
    found = _of_run(run_id) if run_id and budget.has_history else []
    return [approval for approval in found if approval.budget_id == budget.pk]


def is_in_doubt(budget: Budget, tool: str) -> bool:
    """Whether a call of this tool has a result that nobody knows."""
    return budget.has_history and bool(_unknown(budget.pk, tool))


def replacing(budget: Budget, names: list[str]) -> list[Approval]:
    """The subject's requests that would use up, or have used up, any of these."""
    if not (names and budget.has_history):
        return []
    found = {approval.pk: approval for approval in _with_keys(keys(budget.pk, names))}
    for approval in found.values():
        approval.budget = budget
    return list(found.values())


def add(approval: Approval) -> None:
    """Store a new request."""
    statements.insert(approval)
    its_keys = keys(approval.budget_id, approval.replaces)
    statements.insert(*(Replacement(approval=approval, key=key) for key in its_keys))


def keys(budget_id: int, names: list[str]) -> list[str]:
    scoped = (json.dumps([budget_id, name]).encode() for name in set(names))
    return [hashlib.sha256(text).hexdigest() for text in scoped]


@statements.query
def _of_run(run_id: UUID) -> QuerySet[Approval]:
    return Approval.objects.filter(run_id=run_id)


@statements.query
def _unknown(budget_id: int, tool: str) -> QuerySet[Approval, tuple[UUID]]:
    doubtful = Approval.objects.filter(budget=budget_id, use=Use.UNKNOWN, tool=tool)
    return doubtful.values_list("pk")[:1]


@statements.query
def _with_keys(wanted: list[str]) -> QuerySet[Approval]:
    return Approval.objects.filter(replacements__key__in=wanted)
