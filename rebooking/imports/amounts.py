"""Numbers and prices as people write them."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import NamedTuple

from babel.numbers import get_currency_symbol, is_currency

_NUMBER = {
    ".": re.compile(r"([0-9]+|[1-9][0-9]{0,2}([,' ][0-9]{2,3})*[,' ][0-9]{3})(\.[0-9]*)?"),
    ",": re.compile(r"([0-9]+|[1-9][0-9]{0,2}([.' ][0-9]{3})+)(,[0-9]*)?"),
}
SCIENTIFIC = re.compile(r"[0-9]([.,][0-9]+)?[eE][-+][0-9]{1,3}")
_PRICE = re.compile(r"([^\d\s+(-]*) ?(\d.*?) ?([^\d\s.,]*)")
_SIGNS = {"€": "EUR", "£": "GBP", "US$": "USD"}


class Style(NamedTuple):
    """How a file writes its prices, as far as they prove it."""

    mark: str
    has_three_decimals: bool


def read(text: str, style: Callable[[], Style], places: int) -> Decimal:
    """A number that may have `places` decimals.

    `style` is asked only about a text such as 1,200, which does not show its decimal mark.
    """
    if text.isascii() and text.isdigit():
        return Decimal(text)
    if SCIENTIFIC.fullmatch(text):
        return Decimal(text.replace(",", "."))
    if not (readings := _readings(text)):
        raise ValueError("is not a number of zero or more")
    small, *others = sorted(set(readings.values()))
    if not others:
        return small
    large, (mark, has_three_decimals) = others[0], style()
    fits = small == round(small, places)
    if readings.get(mark) == small and (places >= 3 or (fits and has_three_decimals)):
        return small
    if readings.get(mark) == large or not places:  # 1,200 yen or rooms are never 1.2 of them.
        return large
    plain = f"{small:.{4 if places == 3 else places}f}"
    raise ValueError(f"could be {small} or {large}; write {large}, or {plain}")


def style_of(texts: Iterable[str]) -> Style:
    """A text such as 12,50 proves its mark. A file that shows both marks proves neither."""
    marks, has_three_decimals = set(), False
    for text in set(texts):
        if len(readings := _readings(split_sign(text)[0])) == 1:
            [(mark, number)] = readings.items()
            marks.add(mark)
            has_three_decimals |= number.as_tuple().exponent == -3
    return Style(marks.pop() if len(marks) == 1 else "", has_three_decimals)


def split_sign(text: str) -> tuple[str, str]:
    """`€ 12` as its figure and its currency sign or code."""
    match = _PRICE.fullmatch(text)
    return (match[2], match[1] + match[3]) if match else (text, "")


def currency_of(sign: str, stated: str, default: str) -> str:
    """The currency of a price that carries `sign`."""
    code = _SIGNS.get(sign, sign.upper())
    if is_currency(code) and stated in ("", code):
        return code
    expected = stated or default
    if sign in (symbol := get_currency_symbol(expected, "en"), symbol[-1]) and not sign.isalpha():
        return expected
    raise ValueError(f"is not an amount in {expected}; give its code in a currency column")


def _readings(text: str) -> dict[str, Decimal]:
    text = text.replace("’", "'")
    return {
        mark: Decimal(re.sub(f"[^0-9{mark}]", "", text).replace(",", "."))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }
