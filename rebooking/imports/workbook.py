"""A program that reads an XLSX file from its input, and prints the cells as the sheets show them.

It runs as a process of its own, with limited memory and time, because a small workbook can unpack
to gigabytes. It prints a JSON array for each row, and a form feed after each visible sheet. A cell
is text, `[shown]` for a date, or `[shown, value]` for a number.
"""

import io
import json
import re
import resource
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, cached_property, lru_cache, reduce
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

MAX_MEMORY = 2**30
MAX_SECONDS = 120
MAX_UNZIPPED_BYTES = 500 * 10**6
MAX_PRINTED_BYTES = 200 * 10**6
MAX_CELLS = 20 * 10**6
REFUSED = 3
"""The exit status when the error output is a sentence for the user."""
TOO_LARGE = (
    "The workbook is too large to read. Delete its unused rows and columns, "
    "split it into smaller ones, or save it as CSV."
)

# The formats that a workbook names by number alone, as far as they change what a cell says.
_BUILT_IN = {
    number: code
    for code, numbers in {
        "0": (1, 3, 5, 6, 37, 38, 41, 42),
        "0.00": (2, 4, 7, 8, 39, 40, 43, 44),
        "0%": (9,),
        "0.00%": (10,),
        "0.00E+00": (11, 48),
        "yyyy-mm-dd": (14, 15, 16, 17),
    }.items()
    for number in numbers
}
_EXTENT = re.compile(r'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_TOKEN = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].|general|e[-+]|.', re.IGNORECASE)
_DIGITS = ("0", "#", "?")

Place = tuple[int, int]


class Refused(Exception):
    pass


def main() -> None:
    limits = {"RLIMIT_AS": MAX_MEMORY, "RLIMIT_CPU": MAX_SECONDS, "RLIMIT_CORE": 0}
    for name, most in limits.items():
        with suppress(ValueError):  # A lower limit is in force already.
            resource.setrlimit(getattr(resource, name), (most, most))
    printed = 0
    try:
        for line in _lines(sys.stdin.buffer.read()):
            if (printed := printed + sys.stdout.buffer.write(line.encode())) > MAX_PRINTED_BYTES:
                raise Refused(TOO_LARGE)
    except Refused as refusal:
        sys.stderr.write(str(refusal))
        sys.exit(REFUSED)
    except (CalamineError, BadZipFile, zlib.error, expat.error, SyntaxError, LookupError) as error:
        sys.stderr.write(f"The workbook cannot be read: {error}. Save it again as XLSX or CSV.")
        sys.exit(REFUSED)


def _lines(content: bytes) -> Iterator[str]:
    archive = ZipFile(io.BytesIO(content))
    _check_extent(archive)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for about in workbook.sheets_metadata:
        if (about.typ, about.visible) != (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
            continue
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        if not sheet.end:
            continue
        formats = Formats(archive, about.name)
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        for number, row in enumerate(rows, 1):
            first = sheet.end[1] + 2 - len(row)  # Empty columns on the left are left out.
            cells = [
                value if isinstance(value, str) else _cell(value, formats, (number, column))
                for column, value in enumerate(row, first)
            ]
            yield json.dumps(cells) + "\n"
        yield "\f"


def _check_extent(archive: ZipFile) -> None:
    """A workbook that declares its size is refused at once, and with the place to look at."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNZIPPED_BYTES:
        raise Refused(TOO_LARGE)
    for name in archive.namelist():
        with archive.open(name) as part:
            corner = _EXTENT.search(part.read(4096).decode("latin-1"))
        if corner and _column_number(corner[1]) * int(corner[2]) > MAX_CELLS:
            raise Refused(
                f"A sheet reaches as far as cell {corner[1]}{corner[2]}. "
                "Delete its unused rows and columns, or save it as CSV."
            )


@cache
def _column_number(letters: str) -> int:
    return reduce(lambda total, letter: total * 26 + ord(letter) - 64, letters, 0)


class Formats:
    """The number formats of one sheet's cells, which the library that reads values leaves out."""

    def __init__(self, archive: ZipFile, sheet: str) -> None:
        self.archive, self.sheet = archive, sheet

    def of_number(self, place: Place) -> str:
        return self._by_place.get(place, "") if self._has_number_formats else ""

    def shows_no_time(self, place: Place) -> bool:
        tokens = _tokens(self._by_place.get(place, "h").lower())
        return "h" not in tokens

    @cached_property
    def _has_number_formats(self) -> bool:
        return not all(_is_date(code) for code in self._by_style.values())

    @cached_property
    def _by_style(self) -> dict[str, str]:
        if "xl/styles.xml" not in self.archive.namelist():
            return {}
        own = self._elements("xl/styles.xml", "{*}numFmts/*")
        codes = _BUILT_IN | {int(form["numFmtId"]): form["formatCode"] for form in own}
        styles = self._elements("xl/styles.xml", "{*}cellXfs/*")
        used = (codes.get(int(style.get("numFmtId", 0)), "General") for style in styles)
        return {str(at): code for at, code in enumerate(used) if code.lower() != "general"}

    @cached_property
    def _by_place(self) -> dict[Place, str]:
        found, by_style = {}, self._by_style
        row = column = 0

        def note(tag: str, given: dict[str, str]) -> None:
            nonlocal row, column
            if tag.endswith(" c"):
                letters = given.get("r", "").rstrip("0123456789")
                column = _column_number(letters) or column + 1
                if code := by_style.get(given.get("s", "0")):
                    found[row, column] = code
            elif tag.endswith(" row"):
                row, column = int(given.get("r", row + 1)), 0

        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = note
        with self.archive.open(self._path()) as part:
            parser.ParseFile(part)
        return found

    def _path(self) -> str:
        sheets = {s["name"]: s for s in self._elements("xl/workbook.xml", "{*}sheets/*")}
        [link] = (value for name, value in sheets[self.sheet].items() if name.endswith("}id"))
        links = {r["Id"]: r["Target"] for r in self._elements("xl/_rels/workbook.xml.rels", "*")}
        return "xl/" + links[link].removeprefix("/").removeprefix("xl/")

    def _elements(self, part: str, path: str) -> list[dict[str, str]]:
        root = ElementTree.fromstring(self.archive.read(part))
        return [element.attrib for element in root.iterfind(path)]


def _cell(value: object, formats: Formats, place: Place) -> str | list[str]:
    if type(value) in (int, float):
        number = f"{value:.15g}"  # The digits that a spreadsheet keeps.
        return [_shown(number, formats.of_number(place)), number]
    if type(value) is date and not formats.shows_no_time(place):  # How midnight comes back.
        value = datetime.combine(value, time.min)
    return [str(value)] if isinstance(value, date | time) else str(getattr(value, "value", value))


@lru_cache(maxsize=2**16)
def _shown(digits: str, code: str) -> str:
    """The number with its format's zeros, rounding and words, but no thousands separators."""
    number, tokens = Decimal(digits), _tokens(code)
    slots = [at for at, token in enumerate(tokens) if token in _DIGITS]
    is_scientific = any(token.lower() in ("e+", "e-") for token in tokens)
    if is_scientific or abs(number) >= (10**15 if slots else 10**11):
        return f"{number.normalize():E}"
    if not slots:
        pieces = (f"{number:f}" if t.lower() in ("general", "@") else _literal(t) for t in tokens)
        return "".join(pieces) or f"{number:f}"
    point = tokens.index(".") if "." in tokens else len(tokens)
    units = [at for at in slots if at < point]
    step = Decimal(1).scaleb(-min(len(slots) - len(units), 10))
    number = number.scaleb(2 * tokens.count("%")).quantize(step, ROUND_HALF_UP)
    whole, _, fraction = f"{number:f}".partition(".")
    whole = whole.zfill(sum(tokens[at] == "0" for at in units))
    pieces_shown = list(map(_literal, tokens))
    for at in reversed(units[1:]):
        whole, pieces_shown[at] = whole[:-1], whole[-1:]
    pieces_shown[slots[0]] = whole
    if fraction:
        pieces_shown[slots[-1]] += f".{fraction}"
    return "".join(pieces_shown)


@cache
def _tokens(code: str) -> list[str]:
    """Those of the format's first section, which is for numbers above zero."""
    tokens = [*_TOKEN.findall(code), ";"]
    return tokens[: tokens.index(";")]


def _is_date(code: str) -> bool:
    return bool({"y", "d", "h"} & set(_tokens(code.lower())))


@cache
def _literal(token: str) -> str:
    if token.startswith("["):  # A colour, a condition, or a currency as in [$€-407].
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if token[0] in "_*0#?.,":
        return ""
    return token.strip('"').removeprefix("\\")


if __name__ == "__main__":
    main()
