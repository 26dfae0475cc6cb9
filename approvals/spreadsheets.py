"""CSV for people to open in a spreadsheet. No cell of it can become a formula."""

import csv
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from io import StringIO
from itertools import batched, chain

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

Rows = Iterable[Sequence[object]]

# A spreadsheet set to another separator also starts a cell after a semicolon, tab or line break.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@－＝＋＠])')


def stream(header: Sequence[str], rows: Rows) -> Iterator[str]:
    """The file in pieces. Text that could be read as a formula gets an apostrophe before it."""
    for batch in batched(chain([header], rows), 500):
        piece = StringIO()
        csv.writer(piece).writerows(map(_cell, row) for row in batch)
        yield piece.getvalue()


def download(
    request: HttpRequest, filename: str, header: Sequence[str], rows: Rows
) -> StreamingHttpResponse:
    """`rows` is read as the response is sent, and may query the database."""
    pieces = chain(["\N{BYTE ORDER MARK}"], stream(header, rows))  # Or Excel garbles accents.
    return attachment(request, filename, pieces, "text/csv; charset=utf-8")


def attachment(
    request: HttpRequest, filename: str, pieces: Iterator[str], content_type: str
) -> StreamingHttpResponse:
    response = streamed(request, pieces, content_type)
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    return response


def streamed(
    request: HttpRequest, pieces: Iterator[str], content_type: str
) -> StreamingHttpResponse:
    """Under ASGI, Django would read a plain iterator to its end before sending any of it."""
    body = _asynchronously(pieces) if isinstance(request, ASGIRequest) else pieces
    return StreamingHttpResponse(body, content_type=content_type)


async def _asynchronously(pieces: Iterator[str]) -> AsyncIterator[str]:
    while piece := await sync_to_async(lambda: next(pieces, ""))():
        yield piece


def _cell(value: object) -> object:
    if isinstance(value, Decimal):
        # A spreadsheet with decimal commas would read 180.000 as thousands.
        return cents if (cents := round(value, 2)) == value else value
    if value is None or isinstance(value, int | float):
        return value
    return value.isoformat() if isinstance(value, date) else _FORMULA.sub("'", str(value))
