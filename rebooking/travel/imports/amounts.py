"""Numbers and prices as people write them."""

import re
from collections.abc import Callable
from decimal import Decimal

from babel.numbers import get_currency_symbol, is_currency

_NUMBER = {
    ".": re.compile(r"([0-9]+|[1-9][0-9]{0,2}([,' ][0-9]{2,3})*[,' ][0-9]{3})(\.[0-9]*)?"),
    ",": re.compile(r"([0-9]+|[1-9][0-9]{0,2}([.' ][0-9]{3})+)(,[0-9]*)?"),
}
_SCIENTIFIC = re.compile(r"[0-9]([.,][0-9]+)?[eE][-+][0-9]{1,2}")
_PRICE = re.compile(r"([^\d\s+(-]*) ?(\d.*?) ?([^\d\s.,]*)")
_SIGNS = {"€": "EUR", "£": "GBP", "US$": "USD"}


def read(text: str, mark: Callable[[], str], *, whole: bool) -> Decimal:
    """`mark` is asked only when the text alone does not show its decimal mark."""
    if text.isascii() and text.isdigit():
        return Decimal(text)
    if _SCIENTIFIC.fullmatch(text):
        return Decimal(text.replace(",", "."))
    if not (readings := _readings(text)):
        raise ValueError("is not a number of zero or more")
    number, *others = sorted(set(readings.values()))
    if not others:
        return number
    if whole and number % 1:  # 1,200 rooms are not 1.2 rooms.
        return others[0]
    if mark() not in readings:
        raise ValueError(f"could be {number} or {others[0]}; write {others[0]}, or {number}0")
    return readings[mark()]


def mark_shown(text: str) -> str:
    """The decimal mark that this text proves, as 12,50 does, or nothing."""
    readings = _readings(split_sign(text)[0])
    return next(iter(readings)) if len(readings) == 1 else ""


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
