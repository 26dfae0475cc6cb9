"""`/mcp/NAME`: who may use a gateway, in front of the SDK's streamable HTTP."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.conf import settings
from django.db import Error
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp_types import INVALID_REQUEST
from opentelemetry import context
from sse_starlette.sse import AppStatus
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

from agent import registry
from agent.gateway import server, threads
from agent.gateway.exchange import Exchange
from agent.mcp import declarations
from approvals.actors import Actor
from approvals.errors import Forbidden
from approvals.models import Role
from approvals.people import accounts
from approvals.telemetry import restore

PREFIX = "/mcp/"

# Or the SDK's streams would be cut the moment that the process is told to stop.
AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]


@dataclass
class Gateways:
    """ASGI middleware. Each request stands alone, so any server can take any of a client's."""

    app: Any

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if not scope["path"].startswith(PREFIX):
            await self.app(scope, receive, send)
            return
        name, headers = scope["path"].removeprefix(PREFIX).removesuffix("/"), Headers(scope=scope)
        if isinstance(client := await _client(name, headers), JSONResponse):
            await client(scope, receive, send)
            return
        spec = registry.get(name)
        exchange = Exchange(spec, client, receive, send)
        transport = StreamableHTTPSessionManager(
            server.of(spec), stateless=True, security_settings=_own_addresses()
        )
        outer = context.attach(restore(dict(headers)))  # A trace in `_meta` overrides this one.
        try:
            async with transport.run():
                scope = {**scope, "gateway": exchange}
                await transport.handle_request(scope, exchange.receive, exchange.send)
        finally:
            context.detach(outer)


async def _client(name: str, headers: Headers) -> Actor | JSONResponse:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    try:
        look_up = partial(accounts.bearer_of, token.strip())
        if scheme.lower() != "bearer" or not (actor := await threads.query(look_up)):
            words = "Send a client's token, as the header `Authorization: Bearer TOKEN`."
            return _refusal(401, words, {"WWW-Authenticate": "Bearer"})
        actor.require(Role.CLIENT)
        actor.require_agent(name)
    except Forbidden as refusal:
        return _refusal(403, str(refusal))
    except Error:
        return _refusal(503, "The gateway cannot reach its database.", {"Retry-After": "5"})
    if name not in declarations.current().gateways:
        return _refusal(404, "There is no such gateway. Its agent needs `gateway = true`.")
    return actor


def _refusal(status: int, words: str, headers: dict[str, str] | None = None) -> JSONResponse:
    error = {"code": INVALID_REQUEST, "message": words}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)


def _own_addresses() -> TransportSecuritySettings:
    """No other site's page may reach a gateway through a visitor's browser."""
    hosts = [f"{host}{port}" for host in settings.ALLOWED_HOSTS for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
