"""Finding the table in a CSV file or a workbook."""

import csv
import io
import json
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from threading import Lock
from typing import NamedTuple

from approvals.errors import Invalid
from rebooking.imports import workbook

MAX_ROWS = 500_000
MAX_BYTES = 100 * 10**6
MAX_LINE = 10**6
TITLE_ROWS = 50
_XLSX, _OLD_OR_LOCKED_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_one_workbook_at_a_time = Lock()


class Typed(NamedTuple):
    """A workbook's number or date."""

    shown: str
    number: str = ""
    """Before any rounding. Unlike a text's, its decimal mark is not in doubt."""

    def __str__(self) -> str:
        return self.shown


Cell = str | Typed
Source = Callable[[], Iterator[Sequence[Cell]]]


@dataclass(frozen=True)
class Table:
    source: Source
    header_row: int
    header: Sequence[Cell]
    size: int
    """About how many rows it has."""

    @property
    def columns(self) -> list[str]:
        return [column_key(cell) for cell in self.header]

    def rows(self) -> Iterator[tuple[int, Sequence[Cell]]]:
        """Each row that holds anything, with the number that a spreadsheet shows beside it."""
        for number, row in islice(enumerate(self.source(), 1), self.header_row, None):
            if row != self.header and any(str(cell).strip() for cell in row):
                yield number, row


def find(content: bytes, required: Collection[str], encoding: str) -> Table:
    """The one sheet, or the one choice of separator, that shows a header with `required`."""
    check_size(len(content))
    if content.startswith(_OLD_OR_LOCKED_WORKBOOK):
        raise Invalid("The workbook is an XLS file or has a password. Save it as plain XLSX.")
    is_workbook = content.startswith(_XLSX)
    found, closest = [], list(required)
    for source, size in _sheets(content) if is_workbook else _dialects(content, encoding):
        for number, row in enumerate(_top(source), 1):
            keys = set(map(column_key, row))
            if not (missing := [name for name in required if column_key(name) not in keys]):
                found.append(Table(source, number, row, size - number))
                break
            closest = min(closest, missing, key=len)
    if not found:
        raise Invalid(f"The file has no header row with these columns: {', '.join(closest)}.")
    if len(found) > 1:
        raise Invalid(f"{len(found)} sheets have these columns. Hide or remove all but one.")
    if found[0].size > MAX_ROWS:
        raise Invalid(f"The file has over {MAX_ROWS:,} rows. Split it into smaller ones.")
    return found[0]


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Invalid(f"The file is over {MAX_BYTES // 10**6} MB. Split it into smaller ones.")


def column_key(name: Cell) -> str:
    return "".join(filter(str.isalnum, str(name))).lower()


def _top(source: Source) -> Iterator[Sequence[Cell]]:
    try:
        yield from islice(source(), TITLE_ROWS)
    except Invalid:  # Quotes make no sense under the wrong separator.
        return


def _dialects(content: bytes, encoding: str) -> Iterator[tuple[Source, int]]:
    try:
        text = content.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
        content = text.encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Invalid(
            f"Row {line} is not {encoding} text. Save the file as “CSV UTF-8” or XLSX, "
            "or name its encoding, such as cp1252 or utf-16."
        ) from None
    except LookupError:
        raise Invalid(f"There is no text encoding called {encoding}.") from None
    del text
    for start in range(0, len(content) - MAX_LINE, MAX_LINE):
        if all(content.find(end, start, start + MAX_LINE) < 0 for end in b"\r\n"):
            line = content.count(b"\n", 0, start) + 1
            raise Invalid(f"Row {line} is over {MAX_LINE:,} characters long.")
    lines = max(content.count(b"\n"), content.count(b"\r")) + (content[-1:] not in b"\r\n")
    return ((partial(_csv_rows, content, separator), lines) for separator in ",;\t|")


def _csv_rows(content: bytes, separator: str) -> Iterator[Sequence[Cell]]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    number = 1
    try:
        # Unless strict, a quote left open swallows the rows after it.
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            yield row
            number += 1
    except csv.Error as error:
        raise Invalid(f"Row {number} has a stray or unclosed quote ({error}).") from None


def _sheets(content: bytes) -> Iterator[tuple[Source, int]]:
    program = [sys.executable, "-P", workbook.__file__]
    with _one_workbook_at_a_time:
        reader = subprocess.run(program, input=content, capture_output=True, check=False)
    if reader.returncode == workbook.REFUSED:
        raise Invalid(reader.stderr.decode(errors="replace"))
    if reader.returncode:  # It met one of its limits.
        raise Invalid(workbook.TOO_LARGE)
    sheets = reader.stdout.split(b"\f")
    return ((partial(_sheet_rows, sheet), sheet.count(b"\n")) for sheet in sheets)


def _sheet_rows(sheet: bytes) -> Iterator[Sequence[Cell]]:
    for line in io.BytesIO(sheet):
        yield [cell if isinstance(cell, str) else Typed(*cell) for cell in json.loads(line)]
