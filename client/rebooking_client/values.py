"""What is sent to the gate, and how it is written as JSON."""

import json
from dataclasses import asdict, is_dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Any, TypedDict
from uuid import UUID


class Quote(TypedDict, total=False):
    """A call's price and facts, from your records and never from a model's words."""

    amount: Decimal | float | str
    currency: str
    facts: dict[str, Any]
    evidence: dict[str, Any]
    replaces: list[str]
    latest: datetime | str
    concern: str


def as_json(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, default=_plain)
    return text.encode(errors="backslashreplace")  # Half a surrogate pair becomes its JSON escape.


def _plain(value: object) -> object:
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if dump := getattr(value, "model_dump", None):  # Pydantic's models.
        return dump(mode="json")
    raise TypeError(f"A {type(value).__name__} cannot be sent to the gate as JSON.")
