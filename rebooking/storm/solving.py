"""From `solving` to `pending`: draft the plan, store its lines, and ask for its total."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import batched
from threading import Event, Thread

from django.conf import settings
from django.db import connection, transaction

from approvals import audit, batches
from approvals.actors import Actor
from approvals.background import dispatch, outages
from approvals.gate import Call
from approvals.models import Approval
from approvals.quotes import Quote
from rebooking.storm import TOOL, drafts, signals, waiting_list
from rebooking.storm.drafts import Draft, Report
from rebooking.storm.leases import Lease, Lost
from rebooking.storm.models import Line, Plan
from rebooking.storm.pacing import Pace
from rebooking.travel import AGENT, wording

logger = logging.getLogger(__name__)

ATTEMPTS = 3
"""A plan whose process dies this often may be what kills it."""
LINES_A_COMMIT = 300
REPORT_SECONDS = 0.5


def solve(lease: Lease) -> None:
    plan = lease.plan
    if plan.attempts >= ATTEMPTS:
        _fail(lease)
        return
    lease.renew(attempts=plan.attempts + 1)
    try:
        with _reporting(lease) as report:
            draft = drafts.draft(plan.flight_ids, report)
        _store(lease, draft.lines)
        if not draft.figures.placed:
            _settle_unseated(lease, draft.lines)
        _propose(lease, draft)
    except (Lost, *outages.ERRORS):
        lease.release(attempts=plan.attempts)
        raise
    except Exception:
        logger.exception("Could not solve %s", plan)
        _fail(lease)


@contextmanager
def _reporting(lease: Lease) -> Iterator[Report]:
    """Another thread stores the progress and renews the lease, however long the solver is away."""
    progress, is_over, pace = 0.0, Event(), Pace()

    def report(share: float) -> None:
        nonlocal progress
        progress = share
        pace.give_way()
        if dispatch.stopping.is_set() or not thread.is_alive():
            raise Lost

    def renew() -> None:
        with suppress(Lost, *outages.ERRORS):
            while not is_over.wait(min(REPORT_SECONDS, settings.LEASE_SECONDS / 3)):
                lease.renew(progress=progress)
        connection.close()

    thread = Thread(target=renew)
    thread.start()
    try:
        yield report
    finally:
        is_over.set()
        thread.join()


def _store(lease: Lease, lines: list[Line]) -> None:
    """In short transactions, so that others can write. They count only once the plan is solved."""
    with transaction.atomic():
        lease.renew()
        lease.plan.lines.all().delete()  # Those of an attempt that died.
    for position, line in enumerate(lines):
        line.plan, line.position = lease.plan, position
    for some in batched(lines, LINES_A_COMMIT):
        with transaction.atomic():
            lease.renew()
            Line.objects.bulk_create(some)


def _settle_unseated(lease: Lease, lines: list[Line]) -> None:
    """With nothing to approve, they are followed up at once. A second attempt adds nothing."""
    for some in batched(lines, LINES_A_COMMIT):
        with transaction.atomic():
            lease.renew()
            waiting_list.update(some, lease.plan.hold_seconds)
            signals.lines_settled.send(Line, lines=some)


@transaction.atomic
def _propose(lease: Lease, draft: Draft) -> None:
    plan, figures = lease.plan, draft.figures
    comparison = {"plan": figures, "first_come": draft.first_come}
    lease.renew(
        amount=figures.amount,
        gap=draft.gap,
        comparison={name: one.model_dump(mode="json") for name, one in comparison.items()},
    )
    if figures.placed:
        lease.release(state=Plan.State.PENDING, progress=0, approval=_ask(plan, draft))
    else:
        lease.release(state=Plan.State.DONE, progress=1)
        _record("plan.empty", plan)


def _ask(plan: Plan, draft: Draft) -> Approval:
    """Nobody is named as having asked: the solver proposes, so its maker may approve it."""
    figures, bookings = draft.figures, sum(bool(line.offer_id) for line in draft.lines)
    who = f"{wording.count(figures.placed, 'passenger')} in {wording.count(bookings, 'booking')}"
    summary = f"rebook {who}" if plan.mode == Plan.Mode.BOOK else f"offer seats to {who}"
    quote = Quote(
        subject=str(plan),
        amount=figures.amount,
        currency=plan.currency,
        facts={"bookings": bookings, "passengers": figures.placed, "unplaced": figures.unplaced},
        evidence={"summary": summary},
        concern=f"One decision, to {summary}.",
    )
    arguments = {"plan_id": str(plan.pk), "mode": plan.mode}
    return batches.ask(Call(AGENT, TOOL, {**arguments}, id=plan.pk), quote, parts_tool="rebook")


@transaction.atomic
def _fail(lease: Lease) -> None:
    lease.renew()
    lease.plan.lines.all().delete()
    lease.release(state=Plan.State.FAILED)
    _record("plan.failed", lease.plan)


def _record(action: str, plan: Plan) -> None:
    audit.record(action, Actor.agent(AGENT), agent=AGENT, subject=str(plan), data={"plan": plan.pk})
