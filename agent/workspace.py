"""What a pass holds in memory, and how it commits that."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from uuid import UUID

from django.db import transaction
from opentelemetry.trace import Span

from agent import registry
from agent.leases import Lease, LeaseLost
from agent.mcp import toolbox
from agent.models import Conversation, Run, approvals_of, waiting_state
from agent.signals import run_changed
from agent.spec import Ending
from agent.transcript import Transcript
from approvals.background.dispatch import Lane
from approvals.models import Approval, Closed


class Workspace:
    def __init__(self, lease: Lease, span: Span, lane: Lane) -> None:
        self.lane = lane
        self.lease = lease
        self.span = span
        self.run = lease.run
        self.conversation = lease.run.conversation
        self.spec = registry.get(self.conversation.agent)
        self.transcript = Transcript(self.run, lease.only_message)
        self.approvals: dict[UUID, Approval] = {}
        """The latest revision for each call."""
        self.is_over = False
        self.next_lane: Lane | None = None
        """Where the run goes next, if this pass leaves it due."""
        self._saved_subject = self._subject()
        if self.transcript.open_calls or self.run.passes > 1:
            self.load_approvals()

    @cached_property
    def tools(self) -> dict[str, toolbox.Connected]:
        return toolbox.of(self.spec)

    def load_approvals(self) -> None:
        stored = sorted(approvals_of(self.run.pk), key=lambda approval: approval.revision)
        self.approvals = {approval.call_id: approval for approval in stored}

    @property
    def waiting(self) -> list[Approval]:
        """The open calls' requests that a person has yet to answer."""
        asked = (self.approvals.get(call.pk) for call in self.transcript.open_calls)
        return [approval for approval in asked if approval and approval.is_pending]

    @property
    def can_only_wait(self) -> bool:
        return 0 < len(self.waiting) == len(self.transcript.open_calls)

    @property
    def must_listen(self) -> bool:
        return bool(self.spec.listener and self.transcript.unheard)

    @contextmanager
    def commit(self, *, is_giving_up: bool = False) -> Iterator[None]:
        """Write the block's changes. If every open call then waits for a person, the run parks."""
        with self.transaction():
            yield
            is_parked = not is_giving_up and self.can_only_wait and not self.must_listen
            if is_parked:
                self._tell_what_ended()
            self.transcript.save()
            if is_parked:
                told = self.transcript.last_aside
                self.release(state=waiting_state(*self.waiting), reply=told.text if told else "")
            else:  # Giving up is no progress: after a crash, the next pass must give up too.
                self.lease.renew(lost_leases=self.run.lost_leases if is_giving_up else 0)
        self.is_over = is_parked

    def _tell_what_ended(self) -> None:
        """What was asked for beside a wait is answered now, and not when the wait is over."""
        calls, self.transcript.untold = self.transcript.untold, []
        asked = [self.approvals[call.pk] for call in calls if call.pk in self.approvals]
        ended = [approval for approval in asked if approval.closed_as != Closed.SET_ASIDE]
        gone = [(call.tool, call.ruled_out) for call in calls if call.ruled_out]
        if self.spec.listener and (ended or gone) and len(said := self.transcript.said_in_run) > 1:
            ending = Ending(self.conversation.subject, ended, "", failed=False, unavailable=gone)
            standing = self.spec.listener(ending.subject, "", self.waiting).words
            self.transcript.reply_aside(f"{self.spec.receipt(ending)}\n\n{standing}", said[-1])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The block must renew or release the lease, which proves that this pass may write."""
        with transaction.atomic():
            if self._subject() != self._saved_subject:
                self._save_subject()
            yield
        self._saved_subject = self._subject()

    def release(self, **changes: object) -> None:
        """Give up the lease with `changes`. If the run came due meanwhile, they are left out."""
        if self.lease.release(**changes):
            for name, value in changes.items():
                setattr(self.run, name, value)
        else:
            self.next_lane = "resume"
        run_changed.send(Run, run=self.run)

    def _save_subject(self) -> None:
        subject, handed_off = self._subject()
        row = Conversation.objects.filter(pk=self.conversation.pk, subject__in=["", subject])
        if not row.update(subject=subject, handed_off=handed_off):
            raise LeaseLost  # A new message named another subject first, so this work is void.

    def _subject(self) -> tuple[str, bool]:
        return self.conversation.subject, self.conversation.handed_off
