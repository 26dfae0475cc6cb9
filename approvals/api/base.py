"""What all of the API's routers share."""

import json
import re
from typing import Annotated, Any
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.http import HttpRequest
from ninja.security import HttpBearer
from pydantic import AfterValidator, BaseModel, ConfigDict, PlainSerializer
from pydantic.alias_generators import to_camel

from approvals.actors import Actor
from approvals.money import Amount
from approvals.people import accounts
from approvals.validation import DEPTH, JSON_LENGTH, is_too_deep, json_object, storable


class Request(HttpRequest):
    auth: Actor


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        actor = accounts.bearer_of(token.strip())
        return actor and actor.making(request)


class In(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")


class Out(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


def _is_text(value: str) -> str:
    if value != storable(value):
        raise ValueError("holds characters that are not text")
    return value


def _is_plain(value: dict[str, Any]) -> dict[str, Any]:
    if is_too_deep(value):
        raise ValueError(f"may be nested {DEPTH} levels deep at most")
    if json_object(json.dumps(value, ensure_ascii=False)) is None:
        raise ValueError(f"must be plain JSON of {JSON_LENGTH} characters at most")
    return value


Plain = Annotated[dict[str, Any], AfterValidator(_is_plain)]
Text = Annotated[str, AfterValidator(_is_text)]
Number = Annotated[Amount, PlainSerializer(float, return_type=float)]


def row_id(text: str, missing: type[ObjectDoesNotExist]) -> UUID:
    """An id that cannot exist is as missing as one that does not."""
    try:
        return UUID(text)
    except ValueError:
        raise missing from None


def patience(request: HttpRequest) -> int:
    """The seconds in RFC 7240's `Prefer: wait=SECONDS`, or 0."""
    asked = re.search(
        r"\bwait\s*=\s*([0-9]{1,9})", request.headers.get("Prefer", ""), re.IGNORECASE
    )
    return int(asked[1]) if asked else 0
