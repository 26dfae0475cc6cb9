"""The waiting line. A few requests are served at once, and the others wait in order of rank."""

import asyncio
import re
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from channels.db import database_sync_to_async

from rebooking.serving import ranks, refusals
from rebooking.serving.ranks import Rank

# Python runs one thread at a time, so more places would only make each request slower.
PLACES = 2
# A request that takes longer, such as an export, gives up its place and goes on beside the line.
SLOW_SECONDS = 0.25
# The most requests of a rank under way, slow ones included. A rank that anyone can claim,
# or that a program can keep busy, has one thread, so that it never takes every place.
THREADS = {
    Rank.STAFF: 8,
    Rank.PURCHASE: 3,
    Rank.HEALTH: 1,
    Rank.UNCHECKED: 1,
    Rank.FEED: 1,
    Rank.SIGNED_IN: 5,
    Rank.STAFF_SIGN_IN: 1,
    Rank.SINGLE_SIGN_ON: 1,
    Rank.STRANGER: 2,
    Rank.BULK: 1,
}
PATIENCE_SECONDS = dict.fromkeys(Rank, 15.0) | {Rank.STAFF: 60, Rank.BULK: 60, Rank.STRANGER: 3}
BULK_BYTES = 100_000

PURCHASES = re.compile(r"/chat/(choose|confirm/.+)|/gate/requests/.+/(claim|result)")
RECHECK_SECONDS = 60
REMEMBERED = 50_000


class WaitedTooLong(Exception):
    pass


class Line:
    def __init__(self) -> None:
        self._waiting: dict[Rank, OrderedDict[asyncio.Event, None]] = {
            rank: OrderedDict() for rank in Rank
        }
        self._under_way = Counter[Rank]()
        self._in_places: set[asyncio.Event] = set()

    @asynccontextmanager
    async def turn(self, rank: Rank) -> AsyncIterator[Callable[[], None]]:
        """Waits for a place. Yields a function that gives it up early, for the next in line."""
        called = asyncio.Event()
        self._waiting[rank][called] = None
        self._call_next()

        def leave() -> None:
            self._waiting[rank].pop(called, None)
            if called.is_set():
                called.clear()
                self._under_way[rank] -= 1
                self._free_place(called)

        try:
            try:
                async with asyncio.timeout(PATIENCE_SECONDS[rank]):
                    await called.wait()
            except TimeoutError:
                raise WaitedTooLong from None
            slow = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._free_place, called)
            yield leave
            slow.cancel()
        finally:
            leave()

    def _free_place(self, called: asyncio.Event) -> None:
        self._in_places.discard(called)
        self._call_next()

    def _call_next(self) -> None:
        for rank, waiting in self._waiting.items():
            while waiting and self._under_way[rank] < THREADS[rank]:
                if rank != Rank.BULK and len(self._in_places) >= PLACES:
                    break
                called, _ = waiting.popitem(last=False)
                if rank != Rank.BULK:
                    self._in_places.add(called)
                self._under_way[rank] += 1
                called.set()


class InLine:
    """ASGI middleware. Whoever waits too long is asked to try again, and no view has run."""

    def __init__(self, app: Any) -> None:
        self.app = app
        self._line = Line()
        self._checked: OrderedDict[ranks.Credential, tuple[Rank, float]] = OrderedDict()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            async with self._line.turn(await self._rank_of(scope)) as leave:
                await self.app(scope, receive, partial(_leave_and_send, leave, send))
        except WaitedTooLong:
            await refusals.busy(scope, receive, send)

    async def _rank_of(self, scope: Any) -> Rank:
        if scope["path"] == "/health":
            return Rank.HEALTH
        if scope["path"].startswith("/accounts/sign-on/"):
            return Rank.SINGLE_SIGN_ON
        for credential in ranks.credentials(scope):
            rank = await self._proved_by(credential)
            if rank == Rank.SIGNED_IN and PURCHASES.fullmatch(scope["path"]):
                return Rank.PURCHASE
            if rank == Rank.FEED and _length(scope) > BULK_BYTES:
                return Rank.BULK
            if rank != Rank.STRANGER:
                return rank
        return Rank.STAFF_SIGN_IN if scope["path"].endswith("/login/") else Rank.STRANGER

    async def _proved_by(self, credential: ranks.Credential) -> Rank:
        """Only real credentials are remembered, so made-up ones cannot push them out."""
        rank, good_until = self._checked.get(credential, (Rank.UNCHECKED, 0))
        if time.monotonic() < good_until:
            return rank
        async with self._line.turn(rank):
            rank = await database_sync_to_async(ranks.check, thread_sensitive=False)(credential)
        self._checked.pop(credential, None)
        if rank != Rank.STRANGER:
            self._checked[credential] = rank, time.monotonic() + RECHECK_SECONDS
        if len(self._checked) > REMEMBERED:
            self._checked.popitem(last=False)
        return rank


def _length(scope: Any) -> int:
    return int(dict(scope["headers"]).get(b"content-length", 0))


async def _leave_and_send(leave: Callable[[], None], send: Any, message: Any) -> None:
    """An answer with a length is finished work, however slowly its visitor reads it."""
    if any(name == b"content-length" for name, _ in message.get("headers", ())):
        leave()
    await send(message)
