"""Telling open pages to look again. A hint carries no data, and losing one costs only time."""

import hashlib
import logging
import threading
from collections.abc import Iterable
from functools import partial

import anyio
from channels.layers import get_channel_layer
from django.db import transaction
from django.db.models import Max

from agent.models import Run
from approvals import audit
from approvals.background import portal
from approvals.models import Approval, AuditEntry

logger = logging.getLogger(__name__)

DESK = "desk"
QUEUE = "queue"
"""The desk's queue page, on which a run shows only through its requests."""
EVERYONE = "everyone"

GATHER_SECONDS = 0.01
# When more than this changed between two looks, one hint to everyone is cheaper.
MANY_SUBJECTS = 500

_unsent: set[str] = set()
_lock = threading.Lock()


def group_of(subject: str) -> str:
    """Hashed, because a group's name must be short and ASCII."""
    return f"subject.{hashlib.sha256(subject.encode()).hexdigest()[:32]}"


def changed(subject: str = "", desks: Iterable[str] = (DESK, QUEUE)) -> None:
    """After the commit, refresh the desk and the subject's own pages."""
    groups = {*desks, group_of(subject)} if subject else {*desks}
    transaction.on_commit(partial(_publish, groups), robust=True)


def on_approval_changed(approval: Approval, **_: object) -> None:
    changed(approval.subject)


def on_run_changed(run: Run, **_: object) -> None:
    changed(run.conversation.subject, [DESK])


class AuditWatch:
    """Notices what other processes did, such as a sweep or an import, by their audit entries."""

    def __init__(self) -> None:
        self._seen: int | None = None

    def look(self) -> None:
        seen, latest = self._seen, AuditEntry.objects.aggregate(pk=Max("pk"))["pk"] or 0
        if seen is not None and latest > seen:
            new = AuditEntry.objects.filter(pk__range=(seen + 1, latest))
            subjects = set(
                new.values_list(audit.current_subject(), flat=True).distinct()[:MANY_SUBJECTS]
            )
            is_general = "" in subjects or len(subjects) == MANY_SUBJECTS
            _publish({EVERYONE} if is_general else {DESK, QUEUE, *map(group_of, subjects)})
        self._seen = latest


def _publish(groups: set[str]) -> None:
    with _lock:
        is_first = not _unsent
        _unsent.update(groups)
    if is_first:
        portal.start(_send)


async def _send() -> None:
    await anyio.sleep(GATHER_SECONDS)
    with _lock:
        groups = list(_unsent)
        _unsent.clear()
    layer = get_channel_layer()
    assert layer
    try:
        for group in groups:
            await layer.group_send(group, {"type": "hint"})
    except Exception as error:  # Pages also poll, so they catch up.
        logger.warning("Open pages could not be told of a change: %s", type(error).__name__)
