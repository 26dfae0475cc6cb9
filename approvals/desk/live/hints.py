"""Telling open pages to look again. A hint carries no data, and losing one costs only time."""

import hashlib
import time
from collections.abc import Callable, Iterable
from functools import partial

from django.conf import settings
from django.db import transaction

from approvals.models import Approval

DESK = "desk"
QUEUE = "queue"
"""The desk's queue page, on which a run shows only through its requests."""

receivers: list[Callable[[dict[str, float]], object]] = []
"""Each is given the changed groups, with the time. Empty while no socket is open here."""


def group_of(subject: str) -> str:
    """Hashed, because a subject may be somebody's name and hints can travel through Redis."""
    return f"subject.{hashlib.sha256(subject.encode()).hexdigest()[:32]}"


def changed(subject: str = "", desks: Iterable[str] = (DESK, QUEUE)) -> None:
    """After the commit, refresh the desk and the subject's own pages."""
    transaction.on_commit(partial(_publish, subject, desks), robust=True)


def on_approval_changed(approval: Approval, **_: object) -> None:
    changed(approval.subject)


def _publish(subject: str, desks: Iterable[str]) -> None:
    hints = dict.fromkeys([*desks, group_of(subject)] if subject else desks, time.time())
    for receiver in tuple(receivers):
        receiver(hints)
    if getattr(settings, "CHANNEL_LAYERS", None):
        from approvals.desk.live import layer  # A site with one process never loads it.

        layer.send(hints)
