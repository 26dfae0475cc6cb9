"""A JSON array of rows, as the same table that a file would make."""

import json
import re
from collections.abc import Collection

from approvals.errors import Invalid
from rebooking.imports.tables import Cell, Table, Typed, column_key

MAX_ROWS = 50_000
MAX_BYTES = 20 * 10**6
_SURROGATE = re.compile("[\ud800-\udfff]")


def table(content: bytes, columns: Collection[str]) -> Table:
    """Its rows count from 1. Other keys than `columns` are passed over, as in a file."""
    rows = _parsed(content)
    if not isinstance(rows, list):
        raise Invalid("The body must be a JSON array, with an object for each row.")
    if len(rows) > MAX_ROWS:
        raise Invalid(f"The array has over {MAX_ROWS:,} rows. Split it into smaller ones.")
    keys = [column_key(name) for name in columns]
    cells = [_row(number, row, keys) for number, row in enumerate(rows, 1)]
    return Table(lambda: iter(cells), 0, list(columns), len(cells))


def _parsed(content: bytes) -> object:
    """An object becomes a tuple of its pairs, so that a key given twice shows."""
    try:
        return json.loads(
            content,
            object_pairs_hook=tuple,
            parse_int=lambda text: Typed(text, text),
            parse_float=lambda text: Typed(text, repr(float(text))),
        )
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None


def _row(number: int, pairs: object, keys: list[str]) -> list[Cell]:
    if type(pairs) is not tuple:
        raise Invalid(f"Row {number} is not an object.")
    cells: dict[str, Cell] = {}
    for name, value in pairs:
        if (key := column_key(name)) in cells:
            raise Invalid(f"Row {number} has {name[:40]!r} twice.")
        if key in keys:
            cells[key] = _cell(value, f"Row {number}, {name[:40]!r},", is_list=key == "flightids")
    if not any(str(cell).strip() for cell in cells.values()):
        raise Invalid(f"Row {number} has none of the columns.")
    return [cells.get(key, "") for key in keys]


def _cell(value: object, place: str, *, is_list: bool = False) -> Cell:
    if isinstance(value, list) and is_list:
        return " ".join(str(_cell(item, place)) for item in value)
    if isinstance(value, str):
        return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", value)
    if isinstance(value, Typed):
        return value
    if value is not None:
        raise Invalid(f"{place} is not text or a number.")
    return ""
