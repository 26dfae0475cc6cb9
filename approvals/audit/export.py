"""A search's entries as a file, read in batches while it is sent."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import batched
from typing import Any

from django.db import connection
from django.db.models import F
from django.http import HttpRequest, StreamingHttpResponse

from approvals import audit, spreadsheets
from approvals.audit.search import Search
from approvals.models import AuditEntry
from approvals.people.users import USERNAME

BATCH = 1000
DETAILS = ("note", "address", "user_agent")
COLUMNS = [
    *("id", "at", "action", "actor", "user_id", "username", "subject", "tool", "outcome"),
    *("amount", "currency", "approval_id", "run_id", "trace_id", "data"),
    *DETAILS,
    *("nonce", "detail_digest", "signature", "values"),
]


def as_csv(request: HttpRequest, search: Search) -> StreamingHttpResponse:
    return spreadsheets.download(request, "audit.csv", COLUMNS, _rows(search))


def as_json_lines(request: HttpRequest, search: Search) -> StreamingHttpResponse:
    encode = json.JSONEncoder(default=_text).encode
    lines = (encode(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in _rows(search))
    pieces = map("".join, batched(lines, BATCH))
    return spreadsheets.attachment(request, "audit.jsonl", pieces, "application/jsonl")


FORMATS = {"csv": as_csv, "jsonl": as_json_lines}


def _rows(search: Search) -> Iterator[tuple[Any, ...]]:
    last, username = None, F(f"user__{USERNAME}")
    while batch := list(
        search.entries(last).select_related("detail").annotate(username=username)[:BATCH]
    ):
        values = audit.values_of(batch)
        connection.close()  # A slow reader must not keep one of the pool's connections.
        yield from map(_row, batch, values)
        last = batch[-1]


def _row(entry: AuditEntry, values: dict[str, Any]) -> tuple[Any, ...]:
    detail = getattr(entry, "detail", None)
    cells = vars(entry) | {name: getattr(detail, name, None) for name in DETAILS}
    cells["subject"] = entry.subject or values.get("subject", "")
    cells["values"] = json.dumps(values, ensure_ascii=False) if values else None
    return tuple(cells[name] for name in COLUMNS)


def _text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)
