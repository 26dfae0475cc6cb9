"""Ask, wait, claim, call and report, written once for both sync and async tools.

These generators do no I/O. They yield each step, and are sent its result or thrown its error.
"""

import json
import logging
import random
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial
from time import monotonic, time
from typing import Any
from urllib.parse import quote as escaped

import httpx

from rebooking_client.errors import AlreadyCalled, GateError, NothingDone, Refused
from rebooking_client.values import as_json

logger = logging.getLogger("rebooking_client")

POLL_SECONDS = 60
# The gate takes a body of 256 KiB, and writing JSON inside JSON can double its length.
RESULT_BYTES = 100_000
TRY_AGAIN = (429, 502, 503, 504)
CLAIMED = ("started", "done", "unknown")
PRINTABLE = bytes(range(32, 127))

Json = dict[str, Any]


@dataclass(frozen=True)
class Send:
    method: str
    path: str
    body: bytes | None
    headers: dict[str, str]


@dataclass(frozen=True)
class Sleep:
    seconds: float


type Steps[T] = Generator[Send | Sleep | Callable[[], Any], Any, T]


@dataclass(frozen=True)
class GatedCall:
    key: str
    described: Json
    """The request's body, but for its quote."""
    quote: Callable[[], Any]
    tool: Callable[[], Any]
    park: Callable[[Json], object] | None
    retry_seconds: float

    def steps(self) -> Steps[Any]:
        key = {"Idempotency-Key": escaped(self.key, safe=PRINTABLE).strip()}
        request = _body((yield from self._send_quoted("/gate/requests", key)))
        path = f"/gate/requests/{request['requestId']}"
        while request["use"] not in CLAIMED:
            if request["outcome"] == "pending":
                request = yield from self._wait(path, request)
                continue
            claim = yield from self._send_quoted(f"{path}/claim", {})
            if claim.is_success:
                return (yield from self._call(path))
            request = _body((yield from self._send("GET", path)))
            is_pending_again = claim.status_code == 409 and "Retry-After" in claim.headers
            if not is_pending_again and request["use"] not in CLAIMED:
                raise _error(claim)
        return _stored(request)

    def _wait(self, path: str, request: Json) -> Steps[Json]:
        """Only the gate's answer counts, whatever a parked graph is resumed with."""
        if self.park:
            yield partial(self.park, request)
        patience = {} if self.park else {"Prefer": f"wait={POLL_SECONDS}"}
        request = _body((yield from self._send("GET", path, headers=patience)))
        if request["outcome"] == "pending" and not self.park:
            yield Sleep(1)  # A server that is stopping answers at once.
        return request

    def _call(self, path: str) -> Steps[Any]:
        try:
            value = yield self.tool
        except NothingDone as error:
            yield from self._report(path, "failed", str(error)[:1000])
            raise
        except Exception:
            yield from self._report(path, "unknown")
            raise
        try:
            written = as_json(value)
            if len(written) > RESULT_BYTES:
                raise ValueError(f"It is longer than {RESULT_BYTES} bytes.")
        except (TypeError, ValueError) as error:
            logger.warning("The value of %s is not stored for a replay. %s", path, error)
            yield from self._report(path, "done")
            return value
        yield from self._report(path, "done", written.decode())
        return json.loads(written)  # As a replay will read it.

    def _report(self, path: str, status: str, result: str = "") -> Steps[None]:
        """The call has been made, so a failure here must not hide what came of it."""
        report = {"status": status, "result": result}
        try:
            _body((yield from self._send("POST", f"{path}/result", report)))
        except GateError as error:
            logger.error("Could not report %s as %s, so a case will open. %s", path, status, error)

    def _send_quoted(self, path: str, headers: dict[str, str]) -> Steps[httpx.Response]:
        body = {**self.described, "quote": (yield self.quote)}
        return (yield from self._send("POST", path, body, headers))

    def _send(
        self, method: str, path: str, body: Json | None = None, headers: Json | None = None
    ) -> Steps[httpx.Response]:
        """Every request is safe to repeat: even a claim, since the gate grants it only once."""
        step = Send(method, path, as_json(body) if body else None, headers or {})
        pause, deadline = 0.25, None
        while True:
            try:
                response: httpx.Response = yield step
            except httpx.TransportError as error:
                fault, asked = GateError(f"The gate gave no answer: {error!r}"), 0.0
            else:
                if response.status_code not in TRY_AGAIN:
                    return response
                fault, asked = _error(response), _retry_after(response)
            deadline = deadline or monotonic() + self.retry_seconds
            seconds, pause = asked + random.uniform(pause / 2, pause), min(pause * 2, 8)
            if monotonic() + seconds > deadline:
                raise fault
            yield Sleep(seconds)


def _stored(request: Json) -> Any:
    if request["use"] == "done":
        with suppress(ValueError):
            return json.loads(request["result"])
        raise AlreadyCalled("This call was made before, and its value was not stored.")
    raise AlreadyCalled("This call was begun before, and may have been made. Do not repeat it.")


def _body(response: httpx.Response) -> Json:
    if response.is_success:
        with suppress(ValueError):
            return dict(response.json())
    raise _error(response)


def _error(response: httpx.Response) -> GateError:
    try:
        detail = response.json()["detail"]
    except (ValueError, LookupError, TypeError):
        detail = f"Check that {response.url} is the gate's address."
    if response.status_code == 409:
        return Refused(detail)
    return GateError(f"The gate answered {response.status_code}. {detail}")


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return int(value)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time())
    return 0
