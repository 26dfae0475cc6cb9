"""A search's entries as a file, read in batches while it is sent."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import batched
from typing import Any

from django.db import connection
from django.http import HttpRequest, StreamingHttpResponse

from approvals import spreadsheets
from approvals.admin.search import Search
from approvals.models import AuditEntry

BATCH = 1000
FIELDS = [
    *("id", "at", "action", "actor", "user_id", "user__username", "subject", "tool", "outcome"),
    *("amount", "currency", "approval_id", "run_id", "trace_id", "data"),
    *("detail__note", "detail__address", "detail__user_agent", "nonce", "detail_digest"),
    "signature",
]
COLUMNS = [field.rpartition("__")[2] for field in FIELDS]


def as_csv(request: HttpRequest, search: Search) -> StreamingHttpResponse:
    return spreadsheets.download(request, "audit.csv", COLUMNS, _rows(search))


def as_json_lines(request: HttpRequest, search: Search) -> StreamingHttpResponse:
    encode = json.JSONEncoder(default=_text).encode
    lines = (encode(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in _rows(search))
    pieces = map("".join, batched(lines, BATCH))
    return spreadsheets.attachment(request, "audit.jsonl", pieces, "application/jsonl")


FORMATS = {"csv": as_csv, "jsonl": as_json_lines}


def _rows(search: Search) -> Iterator[tuple[Any, ...]]:
    last = None
    while batch := list(search.entries(last).values_list(*FIELDS)[:BATCH]):
        connection.close()  # A slow reader must not keep one of the pool's connections.
        yield from batch
        last = AuditEntry(pk=batch[-1][0], at=batch[-1][1])


def _text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)
