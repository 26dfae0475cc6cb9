"""What was asked of the gate, and what people did that bore on its verdicts."""

import heapq
import json
from collections.abc import Collection, Iterator
from datetime import datetime
from decimal import Decimal
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce

from approvals import audit
from approvals.models import Approval, AuditEntry, Kind, Outcome, Use
from approvals.models.gate import BATCH, PART
from approvals.quotes import Json
from approvals.verdicts import CLEARED, DENIED

ACTS = ("rejection.lifted", "spending.paused", "spending.resumed", "override.set", "override.ended")


class Request(NamedTuple):
    at: datetime
    """When it got its verdict."""
    agent: str
    subject: str
    tool: str
    arguments: Json
    amount: Decimal | None
    currency: str
    facts: Json
    rule: str
    outcome: str
    policy_version: str
    pk: UUID | None = None
    """None for a call that was denied, which left only its audit entry."""
    concern: str = ""
    needs_two: bool = False
    decided_at: datetime | None = None
    counted: Decimal = Decimal(0)


def requests(agents: Collection[str], since: datetime) -> Iterator[Request]:
    """In order, with those earlier ones that still count against a limit or were rejected."""
    at = Case(
        When(rule__in=CLEARED, then="decided_at"), default=Coalesce("waiting_since", "requested_at")
    )
    rows = _judged(agents).annotate(at=at).order_by("at")
    rows = rows.filter(Q(at__gte=since) | Q(counted__gt=0) | Q(outcome=Outcome.REJECTED))
    stored = map(Request._make, rows.values_list(*Request._fields).iterator())
    return heapq.merge(stored, _denied(agents, since), key=attrgetter("at"))


def given_back(agents: Collection[str]) -> dict[UUID, datetime]:
    """When each automatic allowance that failed, or cost less, gave its room back."""
    less = _judged(agents).filter(Q(use=Use.FAILED) | Q(charged__lt=F("amount")), rule__in=CLEARED)
    ending = AuditEntry.objects.filter(approval_id=OuterRef("pk")).order_by("-pk").values("at")[:1]
    return dict(less.values_list("pk", Coalesce(Subquery(ending), "decided_at")))


def acts() -> QuerySet[AuditEntry]:
    """Each lifted rejection, pause and override, with what its subject is called now as `about`."""
    entries = AuditEntry.objects.filter(action__in=ACTS).select_related("detail")
    return entries.annotate(about=audit.current_subject()).order_by("pk")


def _judged(agents: Collection[str]) -> QuerySet[Approval]:
    """A batch and its parts go to a person whatever the policy says."""
    asked = Approval.objects.filter(agent__in=agents, kind=Kind.REVIEW)
    return asked.exclude(rule__in=(BATCH, PART))


def _denied(agents: Collection[str], since: datetime) -> Iterator[Request]:
    entries = AuditEntry.objects.filter(
        outcome=DENIED, action="call.denied", at__gte=since, detail__agent__in=agents
    )
    for entry in entries.select_related("detail").order_by("at").iterator():
        detail, call = entry.detail, json.loads(entry.detail.values)
        yield Request(
            at=entry.at,
            agent=detail.agent,
            subject=detail.subject,
            tool=entry.tool,
            arguments=call["arguments"],
            amount=entry.amount,
            currency=entry.currency,
            facts=call["facts"],
            rule=DENIED,
            outcome=DENIED,
            policy_version=json.loads(entry.data)["policy_version"],
        )
