"""One row's cells as values. Each fault is noted with its row, column and cause."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from unicodedata import normalize

from babel.numbers import get_currency_precision, is_currency
from django.conf import settings

from approvals.money import DIGITS, PLACES
from rebooking.imports import amounts, times
from rebooking.imports.tables import Cell, Table, Typed, column_key
from rebooking.travel import airports
from rebooking.travel.models import Airport

MAX_PRICE = 10 ** (DIGITS - PLACES - 3)  # Leaves room for a whole party, or a week.
ID_SEPARATORS = re.compile(r"[\s+,;]+")
_INVISIBLE = dict.fromkeys(map(ord, "\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}\u200e\u200f"))
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_TYPE_AGAIN = "format the column as text, and type it again"


class Fault(Exception):
    def __init__(self, column: str, cause: str) -> None:
        super().__init__(f"column {column}: {cause}")


class Cells:
    """Reads the row in `row`, and looks at the rest of the file for what one cell leaves open."""

    def __init__(self, table: Table, names: Sequence[str], date_order: str) -> None:
        self.table = table
        self.row: Sequence[Cell] = ()
        self.places: dict[str, int] = {}
        columns = table.columns
        for name in names:
            if columns.count(column_key(name)) > 1:
                raise Fault(name, "the header has it twice")
            if column_key(name) in columns:
                self.places[name] = columns.index(column_key(name))
        self.date_order = cache(lambda: date_order or self._order_shown())
        self.style = cache(lambda: amounts.style_of(self._texts(["price", "fare"])))

    def fault(self, column: str, cause: object) -> Fault:
        text = _tidy(self._cell(self.row, column))
        return Fault(column, f"{text[:60]!r} {cause}" if text else "it is empty")

    def text(self, column: str, longest: int, *, required: bool = True) -> str:
        """A name or an id, unless a spreadsheet took it for a number or a date and so lost it."""
        cell = self._cell(self.row, column)
        text = self._checked(column, cell, longest, required)
        if isinstance(cell, Typed) and not cell.number:
            raise self.fault(column, f"was turned into a date; {_TYPE_AGAIN}")
        if amounts.SCIENTIFIC.fullmatch(text):
            raise self.fault(column, f"was turned into a number; {_TYPE_AGAIN}")
        return text

    def _checked(self, column: str, cell: Cell, longest: int, required: bool) -> str:
        text = _tidy(cell)
        if len(text) > longest:
            raise self.fault(column, f"is longer than {longest} characters")
        if required and not text:
            raise self.fault(column, "")
        if "\0" in text or "\N{REPLACEMENT CHARACTER}" in text:
            raise self.fault(column, "holds a damaged character")
        if _SPREADSHEET_ERROR.fullmatch(text):
            raise self.fault(column, "is a spreadsheet's error")
        return text

    def code(self, column: str, *, required: bool = True) -> str:
        """A number, time or keyword, where full-width characters stand for plain ones."""
        return normalize("NFKC", self._checked(column, self._cell(self.row, column), 80, required))

    def id(self, column: str, longest: int) -> str:
        if ID_SEPARATORS.search(text := self.text(column, longest)):
            raise self.fault(column, "holds a space, plus, comma or semicolon, which ids cannot")
        return text

    def airport(self, column: str) -> str:
        try:
            return airports.find(self.code(column).upper()).code
        except Airport.DoesNotExist:
            raise self.fault(
                column,
                "is not a known IATA airport code; add it in the admin, under Extra airports",
            ) from None

    def cabin(self) -> str | None:
        return self.text("cabin", 20, required=False).lower() or None

    def moment(self, column: str, airport: str) -> datetime:
        try:
            return times.in_utc(times.read(self.code(column), self.date_order), airport)
        except ValueError as cause:
            raise self.fault(column, cause) from None

    def count(self, column: str, least: int, most: int) -> int:
        text = self.code(column)
        number = self._number(column, text.removeprefix("-") if least < 0 else text, places=0)
        if least < 0 and text.startswith("-"):
            number = -abs(number)
        if not least <= number <= most or number % 1:
            raise self.fault(column, f"is not a whole number from {least} to {most}")
        return int(number)

    def currency(self, column: str) -> str:
        """That of the amount in `column`, if the row gives one."""
        currency = self.code("currency", required=False).upper()
        if currency and not _is_currency(currency):
            raise self.fault("currency", "is not an ISO 4217 currency code, such as USD")
        _, sign = amounts.split_sign(self.code(column))
        try:
            return _currency_of(sign, currency, settings.CURRENCY) if sign else currency
        except ValueError as cause:
            raise self.fault(column, cause) from None

    def amount(self, column: str, currency: str) -> Decimal:
        places = min(_decimals_of(currency), PLACES)
        amount = self._number(column, amounts.split_sign(self.code(column))[0], places)
        if not 0 <= amount <= MAX_PRICE:
            raise self.fault(column, "is too large or below zero")
        if amount != round(amount, places):
            raise self.fault(column, f"has more decimals than {currency}, which has {places}")
        return amount

    def _number(self, column: str, text: str, places: int) -> Decimal:
        cell = self._cell(self.row, column)
        try:
            if not isinstance(cell, Typed) or not cell.number:
                return amounts.read(text, self.style, places)
            if "%" in cell.shown:
                raise ValueError("is a percentage")
            number = Decimal(cell.number)
            if not 0 < number < MAX_PRICE:
                return number
            # A formula's result, such as 93.3333, counts as rounded if its sheet shows it so.
            rounded = number.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
            return rounded if text == str(rounded) else number
        except ValueError as cause:
            raise self.fault(column, cause) from None

    def _cell(self, row: Sequence[Cell], column: str) -> Cell:
        try:
            return row[self.places[column]]
        except LookupError:
            return ""

    def _order_shown(self) -> str:
        """The one order of day and month that the file's other dates prove, or nothing."""
        shown = set(map(times.order_shown, self._texts(["departs", "arrives"]))) - {""}
        return shown.pop() if len(shown) == 1 else ""

    def _texts(self, columns: Sequence[str]) -> Iterator[str]:
        cells = (self._cell(row, column) for _, row in self.table.rows() for column in columns)
        return (_tidy(cell) for cell in cells if isinstance(cell, str))


_is_currency = cache(is_currency)
_decimals_of = cache(get_currency_precision)
_currency_of = cache(amounts.currency_of)


def _tidy(cell: Cell) -> str:
    text = cell if isinstance(cell, str) else cell.shown
    if not text.isascii():
        text = normalize("NFC", text).translate(_INVISIBLE)
    return " ".join(text.split())
