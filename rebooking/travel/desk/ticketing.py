"""What the operator's ticketing reports of a change, and who is then told."""

from uuid import UUID

from django.db import transaction

from approvals import audit, policy
from approvals.actors import Actor
from approvals.desk import cases
from approvals.desk.live import hints
from approvals.models import Approval, Case, Cause, Role
from approvals.notifications import outbox
from rebooking.travel import AGENT, trips
from rebooking.travel.desk.reasons import TravelWhy
from rebooking.travel.models import Change
from rebooking.travel.trips import Trip


@transaction.atomic
def report(approval_id: UUID, status: str, reference: str, *, actor: Actor) -> Change:
    """The latest report stands. One that repeats it tells nobody again.

    A failure undoes nothing: the seats stay the traveller's while a person puts it right.
    """
    actor.require(Role.FEED)
    actor.require_agent(AGENT)
    found = Change.objects.filter(approval_id=approval_id)
    trips.lock_booking(
        found.get().booking_id
    )  # A purchase reads these reports under the same lock.
    change = found.get()
    is_news, had_failed = status != change.ticketing, change.has_failed
    if not is_news and reference in ("", change.reference):
        return change
    change.ticketing, change.reference = status, reference
    change.save(update_fields=["ticketing", "reference"])
    approval = Approval.objects.filter(pk=approval_id).first()
    ref = change.booking_id
    audit.record(f"change.{status}", actor, approval, agent=AGENT, subject=ref, note=reference)
    if is_news and (change.has_failed or had_failed):
        _follow_up(trips.load(ref), change, approval, actor)
    return change


def _follow_up(trip: Trip, change: Change, approval: Approval | None, actor: Actor) -> None:
    ref, matters = trip.booking.ref, trip.depends_on(change)
    is_second_bed = change.kind == Change.Kind.HOTEL and _shares_a_night(trip, change)
    if change.has_failed or is_second_bed:
        why = TravelWhy.TICKETING if change.has_failed else TravelWhy.LATE
        queue = approval.queue if approval else policy.of(AGENT).queue
        cases.add_cause(AGENT, ref, ref, Cause(why=why, approval=approval, queue=queue), actor)
    else:
        _close_if_settled(trip, actor)
    if matters:
        outbox.tell_subject(AGENT, ref)
    hints.changed(ref)


def _shares_a_night(trip: Trip, change: Change) -> bool:
    own = {night for stay in trip.stays if stay.change == change for night in stay.dates}
    return any(own.intersection(stay.dates) for stay in trip.stays if stay.change != change)


def _close_if_settled(trip: Trip, actor: Actor) -> None:
    """A case that nobody has touched, and that was only about failures which are now put right."""
    untouched = Case.objects.select_for_update().filter(
        agent=AGENT, key=trip.booking.ref, closed_at=None, claimed_by=None, has_chat=False
    )
    mended = [one.approval_id for one in trip.changes if not one.has_failed]
    for case in untouched:
        if not case.causes.exclude(why=TravelWhy.TICKETING, approval__in=mended).exists():
            cases.close_locked(case, actor, "It was ticketed after all.")
