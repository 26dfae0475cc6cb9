"""A request is read whole before it gets a thread, so a slow sender keeps nobody waiting."""

import re
import string
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import quote

from django.conf import settings

from rebooking.imports import pushes, tables
from rebooking.serving import refusals

UPLOAD = re.compile(r"/admin/travel/\w+/upload/")
PUSH = re.compile("/(flights|hotels|bookings)")


@dataclass
class WholeBodies:
    """ASGI middleware. It refuses an oversized body as soon as that is known."""

    app: Any

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        ordinary = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        limit = ordinary + (tables.MAX_BYTES if UPLOAD.fullmatch(scope["path"]) else 0)
        if scope["method"] == "PUT" and PUSH.fullmatch(scope["path"]):
            limit = pushes.MAX_BYTES
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        with SpooledTemporaryFile(ordinary) as body:
            size, has_more = 0, True
            while has_more and max(declared, size) <= limit:  # A chunked body declares no length.
                message = await receive()
                if message["type"] == "http.disconnect":
                    return
                size += body.write(message.get("body", b""))
                has_more = message.get("more_body", False)
            if max(declared, size) > limit:
                await refusals.too_large(scope, send, limit)
                return
            body.seek(0)

            async def receive_again() -> dict[str, Any]:
                piece = body.read(ordinary)
                return {"type": "http.request", "body": piece, "more_body": body.tell() < size}

            await self.app(_for_wsgi(scope, size), receive_again, send)


def _for_wsgi(scope: Any, size: int) -> Any:
    """WSGI needs a length and an ASCII query, and would take `X_Name` for the header `X-Name`."""
    headers = [
        (name, value)
        for name, value in scope["headers"]
        if name != b"content-length" and b"_" not in name
    ]
    return {
        **scope,
        "headers": [*headers, (b"content-length", b"%d" % size)],
        "query_string": quote(scope["query_string"], safe=string.punctuation).encode(),
    }
