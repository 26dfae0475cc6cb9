"""Posting events to the URLs in WEBHOOKS, signed as Standard Webhooks."""

import asyncio
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from uuid import UUID

from django.utils import timezone

from approvals import audit
from approvals.conf import settings
from approvals.models import Delivery
from approvals.notifications.config import TIMEOUT_SECONDS, words
from approvals.notifications.transports import Deferred, Unreachable, failure

if TYPE_CHECKING:
    import httpx

# An event that the receiver fails on keeps its place this long, and then lets the others by.
FIRST_IN_LINE = timedelta(seconds=20)


def receivers() -> dict[UUID, str]:
    """Each URL by its route. A URL may hold a secret, so rows know it only by a keyed hash."""
    return {UUID(audit.sign("webhook", url)[:32]): url for url in words(settings.WEBHOOKS)}


def host(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


@contextmanager
def opened(url: str) -> Iterator[Callable[[Delivery], None]]:
    """One connection carries a job's events.

    The client is asynchronous because only that can put one deadline on a whole exchange.
    """
    import httpx

    client = httpx.AsyncClient(verify=_trusted(), timeout=None)
    with asyncio.Runner() as runner:
        try:
            yield lambda event: _check(runner.run(_post(client, url, event)), event)
        finally:
            runner.run(client.aclose())


@cache
def _trusted() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


def _headers(event: Delivery) -> dict[str, str]:
    """The id is the same at each try. The time is the try's, as receivers refuse an old one."""
    from standardwebhooks import Webhook

    event_id, now = str(event.pk), timezone.now()
    signers = map(Webhook, words(settings.WEBHOOK_SECRET))
    return {
        "content-type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(one.sign(event_id, now, event.body) for one in signers),
    }


async def _post(client: "httpx.AsyncClient", url: str, event: Delivery) -> int:
    import httpx

    status, fault = None, f"did not answer in {TIMEOUT_SECONDS} seconds"
    try:
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                client.stream("POST", url, content=event.body, headers=_headers(event)) as answer,
            ):
                status = answer.status_code
                async for _ in answer.aiter_raw():  # Read to its end, to keep the connection.
                    pass
    except (httpx.HTTPError, OSError) as error:
        is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        fault = "has a certificate that is not trusted" if is_untrusted else "could not be reached"
    if status is None:
        raise Unreachable(f"the receiver {fault}")
    return status


def _check(status: int, event: Delivery) -> None:
    if status == 500 and timezone.now() - event.created_at > FIRST_IN_LINE:
        raise Deferred(str(failure(status)))
    if 300 <= status < 400:
        raise Unreachable(f"the receiver redirects ({status}), so WEBHOOKS needs its final URL")
    if status >= 400:
        raise failure(status)
