"""A traveller's wishes for a flight, as a conversation stores them."""

from dataclasses import fields, replace

from pydantic import TypeAdapter, ValidationError

from approvals.quotes import Json
from rebooking.travel.search import Wishes

ADAPTER = TypeAdapter(Wishes)


def dump(wishes: Wishes) -> Json:
    """Only what differs from no wish at all."""
    stored: Json = ADAPTER.dump_python(wishes, mode="json", exclude_defaults=True)
    return stored


def load(stored: Json) -> Wishes:
    try:
        return ADAPTER.validate_python(stored)
    except ValidationError:
        return Wishes()


def merged(old: Wishes, new: Wishes) -> Wishes:
    given = (field for field in fields(new) if getattr(new, field.name) != field.default)
    return replace(old, **{field.name: getattr(new, field.name) for field in given})
