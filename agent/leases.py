"""A pass's sole right to write its run. Every write is conditional on still having it.

A process that runs passes itself takes the lease in the commit that starts or wakes a run, which
saves a commit. If no thread starts that pass soon, the lease is handed back and the run is due.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, partial
from uuid import UUID, uuid4

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, Error, close_old_connections, connections, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agent.models import Message, Run, State
from approvals import statements
from approvals.background import outages
from approvals.statements import Update

logger = logging.getLogger(__name__)

# How long a lease taken in advance may wait for a thread.
UNSTARTED_SECONDS = 0.5


@dataclass
class _Unstarted:
    """A lease taken in advance, with whatever rows were at hand."""

    token: UUID
    run: Run | None = None
    only_message: Message | None = None
    due_at: datetime = field(default_factory=timezone.now)


_held: set["Lease"] = set()
_unstarted: dict[UUID, _Unstarted] = {}
_dropped: dict[tuple[UUID, UUID], dict[str, object]] = {}
"""Run and token of each lease that is to be handed back, with what to record on its run."""


class LeaseLost(Exception):
    """Another pass has the run now."""


class Lease:
    def __init__(self, run: Run, token: UUID, only_message: Message | None = None) -> None:
        self.run = run
        self.token = token
        self.only_message = only_message
        """The whole transcript, if the conversation was new when the lease was taken."""
        self._started, self._renewed = outages.clock(), time.monotonic()
        self._paused_at: float | None = None

    @property
    def worked_seconds(self) -> float:
        return self.run.worked_seconds + (self._paused_at or outages.clock()) - self._started

    @property
    def seconds_left(self) -> float:
        return float(settings.RUN_TIMEOUT_SECONDS) - self.worked_seconds

    @contextmanager
    def idle(self) -> Iterator[None]:
        """Time that does not count as the run's work."""
        self._paused_at = outages.clock()
        try:
            yield
        finally:
            self._started += outages.clock() - self._paused_at
            self._paused_at = None

    def renew(self, **changes: object) -> None:
        if not self._update(lease_until=_expiry(), **changes):
            raise LeaseLost
        self._renewed = time.monotonic()

    def release(self, **changes: object) -> bool:
        """Let go with `changes`. If the run came due meanwhile, let go without them: False."""
        free = {"lease": None, "lease_until": None, "lost_leases": 0, "waits_for_model": False}
        if self._update(unless_due=True, **free | changes):
            return True
        if self._update(**free):
            return False
        raise LeaseLost

    def _update(self, **changes: object) -> int:
        return _write(self.run.pk, self.token, worked_seconds=self.worked_seconds, **changes)


@statements.update
def _write(run_id: UUID, token: UUID, unless_due: object = False, **changes: object) -> Update:
    row = Run.objects.filter(pk=run_id, lease=token)
    return Update(row.filter(due_at=None) if unless_due else row, changes)


@statements.update
def _take(run_id: UUID, token: UUID, until: datetime, state: State | None = None) -> Update:
    """Lease a run that is due. With `state`, it is being woken, so it need not be due yet."""
    free = Run.objects.filter(pk=run_id, lease=None, finished_at=None)
    # "Due" is cleared here and not on release, so a decision made during the pass survives it.
    taken = {"due_at": None, "lease": token, "lease_until": until, "passes": F("passes") + 1}
    if state is None:
        return Update(free.filter(due_at__isnull=False), taken)
    return Update(free, {**taken, "state": state})


@statements.query
def _run(run_id: UUID) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id).select_related("conversation")


def take_at_start(run: Run, only_message: Message | None) -> None:
    """Lease a run that is about to be inserted."""
    run.lease, run.lease_until, run.due_at, run.passes = uuid4(), _expiry(), None, 1
    own = copy(run)  # The pass changes its rows while the sender may still be reading these.
    own.conversation = copy(run.conversation)
    transaction.on_commit(partial(_keep_for_pass, run.pk, _Unstarted(run.lease, own, only_message)))


def take_on_waking(run_id: UUID, state: State) -> bool:
    """False if a pass has the run, or it has ended."""
    token = uuid4()
    if is_taken := bool(_take(run_id, token, _expiry(), state)):
        transaction.on_commit(partial(_keep_for_pass, run_id, _Unstarted(token)))
    return is_taken


def _keep_for_pass(run_id: UUID, unstarted: _Unstarted) -> None:
    _unstarted[run_id] = unstarted
    _start_keeper()


def count_unstarted_first_passes() -> int:
    return sum(unstarted.run is not None for unstarted in list(_unstarted.values()))


@contextmanager
def claim(run_id: UUID) -> Iterator[Lease | None]:
    """The run's lease, kept alive for the block, or None if the run is not there for the taking."""
    early, lease = _unstarted.pop(run_id, None), None
    taken = early or _Unstarted(uuid4())
    _start_keeper()
    try:
        if early or _take(run_id, taken.token, _expiry()):
            lease = Lease(taken.run or _run(run_id)[0], taken.token, taken.only_message)
            _held.add(lease)
        yield lease
    except outages.ERRORS as error:
        if lease:
            changes: dict[str, object] = {"worked_seconds": lease.worked_seconds}
            if outages.is_the_statements_fault(error):  # It counts as a crash, so the tries end.
                changes["lost_leases"] = lease.run.lost_leases + 1
            _dropped[run_id, lease.token] = changes
        raise
    finally:
        _held.discard(lease)


def lapsed() -> list[UUID]:
    return list(Run.objects.filter(lease_until__lte=timezone.now()).values_list("pk", flat=True))


def revoke(run_id: UUID) -> bool:
    """Make a run due again whose pass has died or hung."""
    now = timezone.now()
    lost = Run.objects.filter(pk=run_id, lease_until__lte=now)
    # No lease can be renewed during an outage, so one that lapsed then says nothing of its run.
    blame = int(not outages.was_down(settings.LEASE_SECONDS))
    return bool(lost.update(**_due_again(), lost_leases=F("lost_leases") + blame))


def _due_again() -> dict[str, object]:
    return {"lease": None, "lease_until": None, "due_at": timezone.now()}


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


@cache
def _start_keeper() -> None:
    threading.Thread(target=_keep_alive, name="leases", daemon=True).start()


def _keep_alive() -> None:
    # Outside the pool, where the wait for a connection can outlast a lease.
    own = connections[DEFAULT_DB_ALIAS].copy()
    own.settings_dict["OPTIONS"].pop("pool", None)
    connections[DEFAULT_DB_ALIAS] = own
    while True:
        time.sleep(min(settings.LEASE_SECONDS / 6, UNSTARTED_SECONDS))
        try:
            _renew_slow()
            hand_back_unstarted(UNSTARTED_SECONDS)
        except Error as error:
            logger.warning("Could not renew a lease: %s", type(error).__name__)
        finally:
            close_old_connections()


def _renew_slow() -> None:
    """A pass that hangs past its run's time is left to lapse."""
    for lease in list(_held):
        if time.monotonic() - lease._renewed < settings.LEASE_SECONDS / 6:
            continue
        try:
            is_out_of_time = lease.seconds_left <= 0
            with outages.probing():
                lease.renew()
            if is_out_of_time:  # The row now says so, for the sweeper to act on.
                _held.discard(lease)
        except LeaseLost:
            _held.discard(lease)


def hand_back_unstarted(after_seconds: float = 0) -> None:
    """Leave the runs that no thread has started due, as if they had never been leased."""
    overdue = timezone.now() - timedelta(seconds=after_seconds)
    for run_id, early in list(_unstarted.items()):
        if early.due_at <= overdue and (mine := _unstarted.pop(run_id, None)):
            _dropped[run_id, mine.token] = {"due_at": mine.due_at, "passes": F("passes") - 1}
    hand_back_dropped()


def hand_back_dropped() -> None:
    """The next pass then starts from the last commit, without waiting for the lease to lapse."""
    for (run_id, token), changes in list(_dropped.items()):
        Run.objects.filter(pk=run_id, lease=token).update(**_due_again() | changes)
        _dropped.pop((run_id, token), None)  # Passes that start together can start two keepers.
