"""One pass's view of its run, and the only ways in which it writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from opentelemetry.trace import Span

from agent import runs, spec
from agent.leases import Lease, LeaseLost
from agent.llm.prompts import ASK_FOR_PERSON, NOT_BOUGHT
from agent.mcp import toolbox
from agent.models import Conversation, Run, Speaker, State, Status
from agent.signals import person_asked, run_changed
from agent.transcript import Transcript
from approvals.background import dispatch
from approvals.models import Approval


class Work:
    def __init__(self, lease: Lease, span: Span, lane: dispatch.Lane) -> None:
        self.lane = lane
        self.lease = lease
        self.span = span
        self.run = lease.run
        self.conversation = lease.run.conversation
        self.spec = spec.get(self.conversation.agent)
        self.transcript = Transcript(self.run)
        self.approvals: dict[UUID, Approval] = {}
        """The latest revision for each call."""
        self.is_over = False
        self._saved_tie = self._tie()
        if self.transcript.open_calls or self.run.passes > 1:
            self.load_approvals()

    @cached_property
    def tools(self) -> dict[str, toolbox.Connected]:
        return toolbox.of(self.spec)

    def load_approvals(self) -> None:
        stored = sorted(runs.approvals_of(self.run.pk), key=lambda approval: approval.revision)
        self.approvals = {approval.call_id: approval for approval in stored}

    @contextmanager
    def commit(self, *, is_giving_up: bool = False) -> Iterator[None]:
        """Write the block's changes and the transcript. If only waits are left, that parks."""
        with self._transaction():
            yield
            self.transcript.save()
            waits = [self.approvals.get(call.pk) for call in self.transcript.open_calls]
            pending = [approval for approval in waits if approval and approval.is_pending]
            is_parked = not is_giving_up and bool(waits) and len(pending) == len(waits)
            if is_parked:
                self._release(state=runs.waiting_state(*pending))
            else:  # Giving up is no progress: after a crash, the next pass must give up too.
                self.lease.renew(lost_leases=self.run.lost_leases if is_giving_up else 0)
        self.is_over = is_parked

    def park(self) -> None:
        with self.commit():
            pass

    def join_queue(self) -> None:
        """Let pages in any process see that the run waits for the model."""
        self._set_waiting(True)

    def leave_queue(self) -> None:
        self._set_waiting(False)
        self.transcript = Transcript(self.run)  # The traveller may have written meanwhile.

    def change_lane(self) -> None:
        """End this pass, and wait for the model in the lane where that holds nobody up."""
        with self._transaction():
            self.transcript.save()
            self.lease.renew(due_at=None)
            self._release(due_at=timezone.now(), waits_for_model=True)
            runs.submit(self.run.pk, "new")
        self.is_over = True

    def finish(
        self, words: str = "", error: str = "", *, by_rules: bool = False, cut_short: bool = False
    ) -> None:
        """End the run with a reply from records, unless a new message has just come for it."""
        ungated = [call for call in self.transcript.calls if call.pk not in self.approvals]
        ending = spec.Ending(
            self.conversation.subject,
            list(self.approvals.values()),
            words,
            failed=bool(error),
            by_rules=by_rules,
            asks_person=any(call.tool == ASK_FOR_PERSON.name for call in ungated),
            unavailable=[
                (call.tool, call.result.removeprefix("Refused: ").removesuffix(NOT_BOUGHT))
                for call in ungated
                if call.status != Status.OK and call.result.endswith(NOT_BOUGHT)
            ],
            cut_short=cut_short,
        )
        reply = self.spec.receipt(ending)
        if self.transcript.own[-1].message.speaker != Speaker.REPLY:
            self.transcript.add(Speaker.REPLY, reply)
        reply = self.transcript.own[-1].message.text
        with self._transaction():
            self.transcript.save()
            if error:
                self.lease.renew(due_at=None)  # Whatever came meanwhile would only fail again.
            state = State.FAILED if error else State.COMPLETED
            self._release(state=state, reply=reply, error=error, finished_at=timezone.now())
            if ending.asks_person and self.run.finished_at:
                person_asked.send(Run, run=self.run)
        self.is_over = True

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with transaction.atomic():
            if self._tie() != self._saved_tie:
                self._save_tie()
            yield
        self._saved_tie = self._tie()

    def _set_waiting(self, is_waiting: bool) -> None:
        with self._transaction():
            self.transcript.save()
            self.lease.renew(waits_for_model=is_waiting)
            self.run.waits_for_model = is_waiting
            run_changed.send(Run, run=self.run)

    def _release(self, **changes: object) -> None:
        if self.lease.release(**changes):
            for name, value in changes.items():
                setattr(self.run, name, value)
        else:
            runs.submit(self.run.pk, "resume")
        run_changed.send(Run, run=self.run)

    def _save_tie(self) -> None:
        subject, handed_off = self._tie()
        row = Conversation.objects.filter(pk=self.conversation.pk, subject__in=["", subject])
        if not row.update(subject=subject, handed_off=handed_off):
            raise LeaseLost  # A new message tied it first, so this pass's work is void.

    def _tie(self) -> tuple[str, bool]:
        return self.conversation.subject, self.conversation.handed_off
