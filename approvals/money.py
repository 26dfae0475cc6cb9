from decimal import Decimal
from functools import lru_cache
from typing import Annotated

from babel.numbers import format_currency, is_currency
from pydantic import AfterValidator, Field

# Three places hold every currency's minor unit, and fifteen digits stay exact on SQLite.
DIGITS = 15
PLACES = 3
SMALLEST = Decimal(1).scaleb(-PLACES)
LARGEST = Decimal(10**DIGITS - 1).scaleb(-PLACES)


@lru_cache(maxsize=1024)  # Babel builds its list of currencies anew each time.
def _known(code: str) -> str:
    if not is_currency(code):
        raise ValueError(f"{code!r} is not an ISO 4217 currency code, such as USD")
    return code


Amount = Annotated[Decimal, Field(ge=0, max_digits=DIGITS, decimal_places=PLACES)]
Currency = Annotated[str, AfterValidator(_known)]


@lru_cache(maxsize=1024)  # Babel is slow, and a page words the same limit on every card.
def money(amount: Decimal, currency: str) -> str:
    """`$620` or `$620.50`."""
    if amount == amount.to_integral_value():
        return format_currency(amount, currency, "¤#,##0", "en_US", currency_digits=False)
    return format_currency(amount, currency, locale="en_US")
