"""Django's ASGI handler, with a bound on what it reads and a shorter way for API calls."""

import math
import re
from contextlib import closing
from functools import cached_property
from typing import IO, Any

from anyio import CapacityLimiter, to_thread
from asgiref.sync import sync_to_async
from django.conf import settings
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.urls import get_resolver

from approvals.api import problems
from rebooking.imports import tables
from rebooking.serving.api import api

UPLOAD = re.compile(r"/admin/travel/\w+/upload/")


class Handler(ASGIHandler):
    def __init__(self) -> None:
        # Every view is synchronous, so one hop to a thread can serve the whole chain.
        self.load_middleware(is_async=False)
        self._threads = CapacityLimiter(math.inf)  # A long poll keeps its thread.

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        receive = self._bounded(scope, receive, send)
        if not self._is_api(scope):
            return await super().__call__(scope, receive, send)
        # Django starts a thread for each request and visits it three times, which streaming needs.
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return None
        response = await to_thread.run_sync(self._answer, scope, body, limiter=self._threads)
        return await self.send_response(response, send)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)

    def _answer(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        with closing(body):
            signals.request_started.send(type(self), scope=scope)
            request, refusal = self.create_request(scope, body)
            response = self.get_response(request) if request else refusal
            assert response is not None
            response.close()
            return response

    def _bounded(self, scope: Any, receive: Any, send: Any) -> Any:
        """Refuse an oversized request as it arrives. Django would first copy all of it to disk."""
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if UPLOAD.fullmatch(scope["path"]):
            limit += tables.MAX_BYTES
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        received = 0

        async def receive_within_limit() -> Any:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))  # A chunked body declares no length.
                if received <= limit:
                    return message
            refusal = problems.too_long() if self._is_api(scope) else _too_long(limit)
            await self.send_response(refusal, send)
            return {"type": "http.disconnect"}

        return receive_within_limit

    def _is_api(self, scope: Any) -> bool:
        return _first_word(scope["path"]) in self._api_words

    @cached_property
    def _api_words(self) -> set[str]:
        _, routes = get_resolver().namespace_dict[api.urls_namespace]
        return {_first_word(str(route.pattern)) for route in routes.url_patterns} - {""}


def _first_word(path: str) -> str:
    return path.removeprefix("/").partition("/")[0]


def _too_long(limit: int) -> HttpResponse:
    return HttpResponse(render_to_string("413.html", {"limit": limit}), status=413)
