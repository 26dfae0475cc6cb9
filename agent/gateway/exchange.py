"""One HTTP request to a gateway, and knowing whether its answer reached the client."""

import asyncio
import json
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.db import Error
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp_types import INVALID_PARAMS
from pydantic import TypeAdapter, ValidationError

from agent.gateway import calls, threads
from agent.gateway.calls import Asker
from agent.spec import AgentSpec
from approvals.actors import Actor
from approvals.quotes import Person
from approvals.validation import describe, json_object

type Context = ServerRequestContext[Any, Any]

# The longest that a row stays locked for a client that does not read.
DELIVERY_SECONDS = 1

_person: TypeAdapter[str] = TypeAdapter(Person)


class Exchange:
    """Stands between the web server and the SDK, as the `receive` and `send` of ASGI."""

    def __init__(self, spec: AgentSpec, actor: Actor, receive: Any, send: Any) -> None:
        self.spec, self.actor = spec, actor
        self._receive, self._send = receive, send
        self._has_left = False
        self._collects: tuple[UUID, str] | None = None

    async def receive(self) -> Any:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self._has_left = True
        elif (rpc_id := _cancelled(message.get("body", b""))) is not None:
            await threads.query(partial(calls.give_up, self.spec.name, self.actor, rpc_id))
        return message

    async def send(self, message: Any) -> None:
        if not self._collects or b'"result":' not in message.get("body", b""):
            await self._send(message)
            return
        (call_id, rpc_id), self._collects = self._collects, None
        loop, is_sent = asyncio.get_running_loop(), False

        async def write() -> bool:
            nonlocal is_sent
            is_there, is_sent = not self._has_left, True
            await self._send(message)
            return is_there

        def deliver() -> bool:
            with suppress(TimeoutError):
                return asyncio.run_coroutine_threadsafe(write(), loop).result(DELIVERY_SECONDS)
            return False

        with suppress(Error):  # The client still gets its result, and can get it again.
            await threads.query(partial(calls.collect, call_id, rpc_id, deliver))
        if not is_sent:
            await self._send(message)


def asker(ctx: Context) -> Asker:
    assert ctx.request
    exchange: Exchange = ctx.request.scope["gateway"]
    # The header comes first: whoever set the client up wrote it, where `_meta` may be a model's.
    person = ctx.request.headers.get("on-behalf-of", "").encode("latin-1").decode(errors="replace")
    try:
        named = person or dict(ctx.meta or {}).get("on_behalf_of")
        person = "" if named in (None, "") else _person.validate_python(named)
    except ValidationError as fault:
        raise MCPError(INVALID_PARAMS, f"on_behalf_of: {describe(fault)}") from None
    return Asker(exchange.spec, exchange.actor, _spelt(ctx.request_id), person)


def collects(ctx: Context, call_id: UUID) -> None:
    """Say that the answer to this request is that call's result."""
    assert ctx.request
    ctx.request.scope["gateway"]._collects = call_id, _spelt(ctx.request_id)


def _spelt(rpc_id: object) -> str:
    return json.dumps(rpc_id)[:100]


def _cancelled(body: bytes) -> str | None:
    """Before protocol 2026-07-28, a client that gives up says so, and may leave its stream open."""
    if b"notifications/cancelled" not in body:
        return None
    match json_object(body.decode(errors="replace")):
        case {"method": "notifications/cancelled", "params": {"requestId": rpc_id}}:
            return _spelt(rpc_id)
    return None
