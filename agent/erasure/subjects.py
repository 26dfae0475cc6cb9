"""Erasing any agent's subjects, and the conversations that never had one."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime, time
from itertools import batched
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agent.erasure import conversations
from agent.models import Conversation
from approvals import audit, erasure
from approvals.actors import Actor
from approvals.errors import Conflict, Invalid
from approvals.models import AuditDetail, Budget, Case, Delivery

# Small, so that a decision never waits long for the lock.
BATCH = 100

Obstacles = Iterator[tuple[str, set[str]]]
"""Each reason to keep a subject, with those that it holds for. The last is the one told."""


def agents() -> list[str]:
    """Every agent and gate client that has left something, even one that is no longer declared."""
    tables = (Budget.objects, Conversation.objects)
    return sorted({one for t in tables for one in t.values_list("agent", flat=True).distinct()})


class Eraser:
    """For one agent. One with records of its own extends the methods after `erase_one`."""

    def __init__(self, agent: str, *, actor: Actor, dry_run: bool = False) -> None:
        self.agent, self.actor, self.dry_run = agent, actor, dry_run

    def erase_ended(self, before: date) -> Counter[str]:
        """Counts the `subjects` erased, those `kept` as in use, and loose `conversations`."""
        cutoff = datetime.combine(before, time.min, UTC)
        counts: Counter[str] = Counter()
        for batch in batched(sorted(self.known()), BATCH):
            if ended := self.ended(batch, cutoff):
                erased, kept = self._erase(ended, cutoff)
                counts.update(subjects=len(erased), kept=len(kept))
        loose = conversations.abandoned(self.agent, cutoff).values_list("pk", flat=True)
        for ids in batched(loose, BATCH):
            counts["conversations"] += self._erase_loose(ids, cutoff)
        return counts

    def erase_one(self, subject: str) -> None:
        if subject not in self.known():
            raise Invalid(f"{self.agent} has no subject {subject!r}, or it is already erased.")
        erased, kept = self._erase({subject}, timezone.now())
        if not erased:
            raise Conflict(
                f"{subject} cannot be erased yet: {kept.get(subject, 'it is not over')}."
            )

    def known(self) -> set[str]:
        """The subjects with something left to erase."""
        spent_on = erasure.budgets(self.agent).values_list("subject", flat=True)
        return {*spent_on, *conversations.subjects(self.agent)}

    def ended(self, subjects: Collection[str], cutoff: datetime) -> set[str]:
        return set(subjects) - self.active(subjects, cutoff)

    def active(self, subjects: Collection[str], since: datetime) -> set[str]:
        talked = conversations.active(self.agent, subjects, since)
        return talked | erasure.active(self.agent, subjects, since)

    def obstacles(self, subjects: set[str], cutoff: datetime) -> Obstacles:
        restricted = erasure.restricted(self.agent, subjects)
        yield "a rejection stands, or its spending is within the limit's window", restricted
        yield from self.work_in_progress(subjects)

    def work_in_progress(self, subjects: set[str]) -> Obstacles:
        yield "a request is not settled", erasure.unsettled(self.agent, subjects)
        yield "a run is not finished", conversations.unfinished(self.agent, subjects)
        cases = self.live_cases().filter(subject__in=subjects)
        yield "a case is open", set(cases.values_list("subject", flat=True))

    def live_cases(self) -> QuerySet[Case]:
        return Case.objects.filter(agent=self.agent, closed_at=None)

    def lock_records(self, subjects: set[str]) -> None:
        """Called after the subjects' budgets are locked, and before their conversations."""

    def forget(self, subjects: set[str], budgets: list[Budget], cutoff: datetime) -> None:
        """The last step: erase whatever says who the subjects were, and audit that."""
        names = {budget.subject: erasure.anonymise(budget) for budget in budgets}
        for subject in subjects:
            data = {"agent": self.agent, "before": cutoff.date()}
            audit.record("subject.erased", self.actor, subject=names.get(subject, ""), data=data)

    @transaction.atomic
    def _erase(self, subjects: set[str], cutoff: datetime) -> tuple[set[str], dict[str, str]]:
        """Those erased, and why each other one that has ended is kept."""
        talks = conversations.about(self.agent, subjects)
        stand_ins = {
            conversations.stand_in(pk): one for pk, one in talks.values_list("pk", "subject")
        }
        budgets = erasure.lock(self.agent, [*subjects, *stand_ins])
        self.lock_records(subjects)
        locked = conversations.lock(talks)
        ended = self.ended(subjects, cutoff)
        kept: dict[str, str] = {}
        for reason, held in (
            *self.work_in_progress(set(stand_ins)),
            *self.obstacles(ended, cutoff),
        ):
            kept |= {stand_ins.get(one, one): reason for one in held}
        idle = ended - kept.keys()
        if idle and not self.dry_run:
            self._erase_stand_ins({one for one in stand_ins if stand_ins[one] in idle}, budgets)
            budgets = [budget for budget in budgets if budget.subject in idle]
            self._erase_requests(idle, budgets)
            talks.filter(pk__in=locked, subject__in=idle).delete()
            self.forget(idle, budgets, cutoff)
        return idle, kept

    def _erase_stand_ins(self, stand_ins: set[str], locked: list[Budget]) -> None:
        """What conversations asked of the gate before they had a subject."""
        if budgets := [budget for budget in locked if budget.subject in stand_ins]:
            self._erase_requests(stand_ins, budgets)
            for budget in budgets:
                erasure.anonymise(budget)

    def _erase_requests(self, subjects: Collection[str], budgets: list[Budget]) -> None:
        erasure.erase_words(self.agent, subjects, budgets)
        Delivery.objects.filter(agent=self.agent, subject__in=subjects).delete()
        Case.objects.filter(agent=self.agent, subject__in=subjects).delete()

    @transaction.atomic
    def _erase_loose(self, ids: tuple[UUID, ...], cutoff: datetime) -> int:
        budgets = erasure.lock(self.agent, list(map(conversations.stand_in, ids)))
        conversations.lock(Conversation.objects.filter(pk__in=ids))
        waiting = self.live_cases().filter(key__in=list(map(str, ids))).values_list("key")
        silent = conversations.abandoned(self.agent, cutoff).filter(pk__in=ids)
        idle = set(silent.values_list("pk", flat=True)) - {UUID(key) for (key,) in waiting}
        stand_ins = {conversations.stand_in(pk): pk for pk in idle}
        for _, held in self.work_in_progress(set(stand_ins)):
            idle -= {stand_ins[subject] for subject in held}
        if self.dry_run or not idle:
            return len(idle)

        self._erase_stand_ins(set(map(conversations.stand_in, idle)), budgets)
        cases = Case.objects.filter(agent=self.agent, subject="", key__in=list(map(str, idle)))
        # A case without a subject is named only in its entries' data.
        if named := [Q(entry__data__contains=str(case.pk)) for case in cases]:
            since = min(case.opened_at for case in cases)
            details = AuditDetail.objects.filter(entry__subject="", entry__at__gte=since)
            details.filter(Q(*named, _connector=Q.OR)).delete()
        cases.delete()
        Conversation.objects.filter(pk__in=idle).delete()
        data = {"agent": self.agent, "before": cutoff.date(), "count": len(idle)}
        audit.record("conversations.erased", self.actor, data=data)
        return len(idle)
