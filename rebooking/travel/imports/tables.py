"""Finding the table in a CSV file or a workbook."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from itertools import islice
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from approvals.errors import Invalid

MAX_ROWS = 500_000
MAX_BYTES = 100 * 10**6
MAX_UNZIPPED_BYTES = 500 * 10**6
TITLE_ROWS = 50
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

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
    """The first sheet, or the first choice of separator, that shows a header with `required`."""
    check_size(len(content))
    closest = list(required)
    sources = _sheets(content) if content.startswith(WORKBOOKS) else _dialects(content, encoding)
    for source, size in sources:
        for number, row in enumerate(_top(source), 1):
            keys = set(map(column_key, row))
            if missing := [name for name in required if column_key(name) not in keys]:
                closest = min(closest, missing, key=len)
            elif size - number > MAX_ROWS:
                raise Invalid(f"The file has over {MAX_ROWS:,} rows. Split it into smaller ones.")
            else:
                return Table(source, number, row, size - number)
    raise Invalid(f"The file has no header row with these columns: {', '.join(closest)}.")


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
            parts = ZipFile(io.BytesIO(content)).infolist()
            if sum(part.file_size for part in parts) > MAX_UNZIPPED_BYTES:
                raise Invalid("The workbook is too large. Split it into smaller ones.")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.end:
                yield partial(_sheet_rows, sheet), sheet.end[0] + 1
    except (CalamineError, BadZipFile) as error:
        raise Invalid(f"The workbook cannot be read: {error}.") from None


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
