"""A form for a call's arguments. Only a field that was changed is read back, so no other value
suffers from its trip through a browser."""

import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote_plus

from django.conf import settings

from approvals.desk import readable
from approvals.desk.readable import Item
from approvals.desk.schemas import Schema
from approvals.errors import Conflict, Invalid
from approvals.quotes import Json

MOST_FIELDS = 200
TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "number": (int, float),
    "integer": (int,),
}


@dataclass
class Field:
    name: str
    schema: Schema
    value: Any
    is_given: bool
    is_required: bool
    is_too_long: bool = False
    typed: str = ""
    is_left_out: bool = False
    error: str = ""

    @cached_property
    def about(self) -> Item:
        return readable.labelled(self.name, self.schema)

    @cached_property
    def kind(self) -> str:
        """`choice`, `string`, `number` or `integer` if that can hold the value. Else `json`."""
        if self.choices:
            return "choice" if not self.is_given or _json(self.value) in self.choices else "json"
        kind = self._type
        if kind not in TYPES or (self.is_given and type(self.value) not in TYPES[kind]):
            return "json"
        if isinstance(self.value, str):
            lines = self.value.split(self._line_break)
            if any("\n" in line or readable.visible(line) != line for line in lines):
                return "json"
        return kind

    @property
    def _type(self) -> str:
        by_value = (kind for kind, types in TYPES.items() if type(self.value) in types)
        return self.schema.type or ("" if self.schema.own else next(by_value, ""))

    @property
    def _line_break(self) -> str:
        return "\r\n" if self.is_given and "\r\n" in self.value else "\n"

    @cached_property
    def choices(self) -> dict[str, str]:
        """Each as JSON, with its label."""
        values = self.schema.choices or ([True, False] if self._type == "boolean" else [])
        return {_json(value): _label(value) for value in values}

    @cached_property
    def key(self) -> str:
        """A browser would not send every name back as it got it."""
        return "argument-" + _digest([self.name, self.kind])

    @property
    def initial(self) -> str:
        if not self.is_given or self.is_too_long:
            return ""
        if self.kind == "json":
            return readable.visible(readable.as_json(self.value))
        return str(self.value).replace("\r\n", "\n") if self.kind == "string" else _json(self.value)

    @property
    def is_block(self) -> bool:
        return "\n" in self.typed or len(self.typed) > readable.GIST_LENGTH

    @property
    def default(self) -> str:
        default = self.schema.default
        return "" if default is None else _label(default)

    def read(self) -> Any:
        if self.kind == "string":
            return self.typed.replace("\n", self._line_break)
        if self.kind in ("number", "integer"):
            with suppress(ValueError):
                return int(self.typed)
            with suppress(ValueError):
                if self.kind == "number" and math.isfinite(number := float(self.typed)):
                    return number
            raise Invalid("Give a number." if self.kind == "number" else "Give a whole number.")
        try:
            return json.loads(self.typed)
        except (ValueError, RecursionError) as fault:
            raise Invalid(f"This is not JSON. {fault}.") from None


class EditForm:
    def __init__(self, arguments: Json, schema: Schema) -> None:
        self.arguments, names = arguments, schema.names(arguments)
        self.fields = [
            Field(n, schema.of(n), arguments.get(n), n in arguments, schema.requires(n))
            for n in names[:MOST_FIELDS]
        ]
        self.unshown = len(names) - len(self.fields)
        # The browser sends every field back, and there must be room to add to them.
        room = (settings.DATA_UPLOAD_MAX_MEMORY_SIZE or math.inf) / 2
        for field in sorted(self.fields, key=lambda one: len(one.initial)):
            room -= len(quote_plus(field.initial.replace("\n", "\r\n")))
            field.is_too_long = room < 0
            field.typed = field.initial
        self.version = _digest([field.key for field in self.fields])

    def read(self, sent: Mapping[str, Any]) -> Json:
        """The new arguments. The fields keep what was typed, and say what is wrong with it."""
        edited = dict(self.arguments)
        for field in self.fields:
            field.typed = sent.get(field.key, field.initial).replace("\r\n", "\n")
            field.is_left_out = f"omit-{field.key}" in sent
            if field.is_left_out:
                edited.pop(field.name, None)
            elif field.typed != field.initial:
                try:
                    edited[field.name] = field.read()
                except Invalid as fault:
                    field.error = str(fault)
        if sent.get("version") != self.version:
            raise Conflict("The tool’s arguments are not as this form had them. Check each again.")
        if faults := [f"{one.about.label}: {one.error}" for one in self.fields if one.error]:
            raise Invalid(" ".join(faults))
        return edited


def _json(value: object) -> str:
    return json.dumps(value)


def _label(value: object) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    text = value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return readable.cut(text, readable.NAME_LENGTH)


def _digest(value: object) -> str:
    return hashlib.sha256(_json(value).encode()).hexdigest()[:12]
