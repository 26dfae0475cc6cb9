"""Hints between processes, through the channel layer. Each process subscribes once."""

import asyncio
import logging
import threading
from collections.abc import Callable
from uuid import uuid4

from channels.layers import get_channel_layer

from approvals.background import portal

logger = logging.getLogger(__name__)

GROUP = "hints"
PROCESS = uuid4().hex
GATHER_SECONDS = 0.02
RETRY_SECONDS = 2
# A layer forgets a group's members after a time.
REJOIN_SECONDS = 3600

_unsent: dict[str, float] = {}
_lock = threading.Lock()


def send(hints: dict[str, float]) -> None:
    """From any thread, without waiting. Hints that come close together share one message."""
    with _lock:
        is_first = not _unsent
        _unsent.update(hints)
    if is_first:
        portal.start(_send)


async def _send() -> None:
    await asyncio.sleep(GATHER_SECONDS)
    with _lock:
        message = {"type": "hints", "sender": PROCESS, "hints": _unsent.copy()}
        _unsent.clear()
    layer = get_channel_layer()
    assert layer
    try:
        await layer.group_send(GROUP, message)
    except Exception as error:  # Pages also poll, so they catch up.
        logger.warning("Open pages could not be told of a change: %s", type(error).__name__)


async def listen(receiver: Callable[[dict[str, float]], None]) -> None:
    """Pass on the other processes' hints, until cancelled. Without a layer there are none."""
    while layer := get_channel_layer():
        try:
            async with asyncio.timeout(REJOIN_SECONDS):
                channel = await layer.new_channel()
                await layer.group_add(GROUP, channel)
                while message := await layer.receive(channel):
                    if message["sender"] != PROCESS:
                        receiver(message["hints"])
        except Exception:  # Meanwhile the audit log brings the news.
            await asyncio.sleep(RETRY_SECONDS)
