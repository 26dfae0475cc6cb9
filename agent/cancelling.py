"""Ending a run because the client that started it says so."""

from uuid import UUID

from django.db import transaction
from django.utils import timezone

from agent import registry, telemetry
from agent.models import Run, Speaker, State, Status, approvals_of
from agent.signals import run_changed
from agent.spec import Ending
from agent.transcript import Transcript
from approvals import lifecycle
from approvals.actors import Actor
from approvals.errors import Conflict

CANCELLED = "The run was cancelled."


@transaction.atomic
def cancel(run_id: UUID, *, actor: Actor) -> Run:
    """Withdraw what has not been started. The caller checks that the run is the actor's."""
    # A subject's lock comes before a run's, so a request made between the two shows only below.
    locked = {one.pk: lifecycle.lock(one.pk) for one in approvals_of(run_id)}
    run = Run.objects.select_for_update(no_key=True).get(pk=run_id)
    if run.is_cancelled:
        return run
    if run.finished_at:
        raise Conflict("It has already ended.")
    transcript = Transcript(run)
    latest = {one.call_id: one for one in sorted(locked.values(), key=lambda one: one.revision)}
    unused = [latest[call.pk] for call in transcript.open_calls if call.pk in latest]
    is_known = all(one.pk in locked for one in approvals_of(run_id))
    if not is_known or not all(one.is_pending or one.is_usable for one in unused):
        raise Conflict("One of its calls is being carried out. Try again in a moment.")

    # With no lease, a pass that is under way can write nothing more.
    run.lease = run.lease_until = run.due_at = None
    run.state, run.finished_at = State.COMPLETED, timezone.now()
    run.is_cancelled, run.waits_for_model = True, False
    run.save()
    for approval in unused:
        lifecycle.withdraw(approval, CANCELLED, actor)
    for call in transcript.open_calls:
        transcript.answer(call, Status.REFUSED, f"Not carried out. {CANCELLED}")
    ending = Ending(run.conversation.subject, list(latest.values()), "", failed=False)
    run.reply = registry.get(run.conversation.agent).receipt(ending) if latest else CANCELLED
    run.save(update_fields=["reply"])
    transcript.add(Speaker.REPLY, run.reply)
    transcript.save()
    run_changed.send(Run, run=run)
    telemetry.count_if_ended(run)
    return run
