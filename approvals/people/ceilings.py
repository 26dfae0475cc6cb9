"""The most that one person may approve at once, by currency. Nothing is converted."""

import re
from collections.abc import Mapping
from decimal import Decimal

from pydantic import TypeAdapter, ValidationError

from approvals import policy
from approvals.errors import Invalid
from approvals.money import Amount, Currency, money
from approvals.validation import describe

Ceilings = dict[str, str]
"""As they are stored: `{"USD": "700"}`."""

_CHECKED = TypeAdapter(dict[Currency, Amount])


def parse(text: str) -> Ceilings:
    """From `700 USD, 500 EUR`. An amount alone is in the packaged policy's currency."""
    given: dict[str, str] = {}
    for part in filter(None, re.split(r",\s+|(?<=[A-Z]),", text.strip().upper())):
        if not (match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)\s*([A-Z]{3})?", part)):
            raise Invalid(f"{part[:40]!r} is not a ceiling. Write it as 700, or 700 EUR.")
        currency = match[2] or policy.current().limit.currency
        if currency in given:
            raise Invalid(f"There are two ceilings in {currency}.")
        given[currency] = match[1]
    try:
        checked = _CHECKED.validate_python(given)
    except ValidationError as error:
        raise Invalid(describe(error).replace(".[key]", "")) from None
    return {currency: f"{amount.normalize():f}" for currency, amount in checked.items()}


def written(ceilings: Ceilings) -> str:
    """What `parse` reads."""
    return ", ".join(f"{amount} {currency}" for currency, amount in ceilings.items())


def shown(ceilings: Mapping[str, Decimal | str]) -> str:
    """`$700, €500`."""
    return ", ".join(money(Decimal(amount), currency) for currency, amount in ceilings.items())
