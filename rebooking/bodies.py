"""Refusing an oversized request as it arrives. Django would first copy all of it to disk."""

import re
from typing import Any

from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.urls import Resolver404, resolve

from rebooking.api import problems
from rebooking.api.root import api
from rebooking.travel.imports import tables

UPLOAD = re.compile(r"/admin/travel/\w+/upload/")


class BoundedHandler(ASGIHandler):
    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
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
            await self.send_response(_refusal(scope["path"], limit), send)
            return {"type": "http.disconnect"}

        await super().handle(scope, receive_within_limit, send)


def _refusal(path: str, limit: int) -> HttpResponse:
    try:
        if resolve(path).namespace == api.urls_namespace:
            return problems.too_long()
    except Resolver404:
        pass
    return HttpResponse(render_to_string("413.html", {"limit": limit}), status=413)
