"""Finding the table in a CSV file or a workbook."""

import csv
import io
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial, reduce
from itertools import islice
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from approvals.errors import Invalid

MAX_ROWS = 500_000
MAX_BYTES = 100 * 10**6
MAX_UNZIPPED_BYTES = 500 * 10**6
MAX_CELLS = 20 * 10**6
TITLE_ROWS = 50
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EXTENT = re.compile(r'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')

Cell = str | Decimal
"""A workbook's numbers stay numbers, since their decimal mark is not in doubt."""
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
    is_workbook = content.startswith(WORKBOOKS)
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
    try:
        if content.startswith(WORKBOOKS[0]):
            _check_extent(ZipFile(io.BytesIO(content)))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for about in workbook.sheets_metadata:
            if (about.typ, about.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                if sheet.end:
                    yield partial(_sheet_rows, sheet), sheet.end[0] + 1
    except (CalamineError, BadZipFile, zlib.error) as error:
        raise Invalid(f"The workbook cannot be read: {error}.") from None


def _check_extent(workbook: ZipFile) -> None:
    """The reader makes room for every cell up to the last, and would take gigabytes for a stray."""
    if sum(part.file_size for part in workbook.infolist()) > MAX_UNZIPPED_BYTES:
        raise Invalid("The workbook is too large. Split it into smaller ones.")
    for name in workbook.namelist():
        with workbook.open(name) as part:
            corner = _EXTENT.search(part.read(4096).decode("latin-1"))
        if corner:
            width = reduce(lambda total, letter: total * 26 + ord(letter) - 64, corner[1], 0)
            if width * int(corner[2]) > MAX_CELLS:
                raise Invalid(
                    f"A sheet reaches as far as cell {corner[1]}{corner[2]}. "
                    "Delete its unused rows and columns, or save it as CSV."
                )


def _sheet_rows(sheet: CalamineSheet) -> Iterator[Sequence[Cell]]:
    return ([_cell(value) for value in row] for row in sheet.iter_rows(preserve_errors=True))


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return Decimal(f"{value:.15g}")  # The digits that a spreadsheet keeps.
    if type(value) is date:  # How midnight comes back.
        value = datetime.combine(value, time.min)
    return str(getattr(value, "value", value))
