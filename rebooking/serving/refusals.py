"""Answers to requests that reach no view. They are made on the event loop, so none may query."""

import random
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from django.conf import settings
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.urls import Resolver404, resolve
from django.utils.csp import build_policy

from approvals.api import problems

# Spread out, so that a crowd does not come back all at once.
RETRY_SECONDS = range(3, 11)


async def too_large(scope: Any, send: Any, limit: int) -> None:
    is_api = _is_api(scope)
    await _send(problems.too_long(limit) if is_api else _page("413.html", 413, limit=limit), send)


async def busy(scope: Any, receive: Any, send: Any) -> None:
    """Nothing was done, so the same request may be sent again. The waiting page does that."""
    headers, seconds = dict(scope["headers"]), random.choice(RETRY_SECONDS)
    if _is_api(scope):
        response = problems.problem(429, "The server is busy, and did nothing. Send it again.")
    elif b"hx-request" in headers:
        response = HttpResponse(status=429)
    elif scope["method"] != "POST":
        response = _page("429.html", 429, reloads=True)
        response["Refresh"] = seconds
    else:
        response = _page("429.html", 429, seconds=seconds, fields=await _form(headers, receive))
    response["Retry-After"] = seconds
    response["X-Waiting-Line"] = 1
    response["Connection"] = "close"  # An idle connection would keep one of our open files.
    await _send(response, send)


async def _form(headers: dict[bytes, bytes], receive: Any) -> list[tuple[str, str]]:
    """The fields to send again. A file cannot be, and another site's form must not be."""
    if headers.get(b"content-type") != b"application/x-www-form-urlencoded":
        return []
    with suppress(ValueError):
        origin = headers.get(b"origin", b"").decode()
        if origin != settings.SITE_URL and urlsplit(origin).netloc.encode() != headers.get(b"host"):
            return []
        message = await receive()
        body = b""
        while message.get("more_body") and len(body) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            body += message["body"]
            message = await receive()
        body += message.get("body", b"")
        if len(body) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            most = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
            return parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=most)
    return []


def _is_api(scope: Any) -> bool:
    try:
        return resolve(scope["path"]).app_name == "ninja"
    except Resolver404:
        return b"authorization" in dict(scope["headers"])


def _page(template: str, status: int, **context: object) -> HttpResponse:
    headers = {"Content-Security-Policy": build_policy(settings.SECURE_CSP)}
    return HttpResponse(render_to_string(template, context), status=status, headers=headers)


async def _send(response: HttpResponse, send: Any) -> None:
    response["Content-Length"] = len(response.content)
    response["Cache-Control"] = "no-store"
    headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})
