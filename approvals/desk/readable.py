"""A call's arguments as a person reads them. Whatever is left out is counted, and said to be."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast, Left
from pydantic_core import from_json

from approvals.desk.schemas import Schema
from approvals.models import Approval
from approvals.quotes import Json

ROOM = 40_000
"""The characters of arguments on a request's page. Each argument has an equal share."""
ITEM_COST = 100
"""What a row takes of that room, beside its text."""
MOST_ARGUMENTS = 100
LEVELS = 3
"""What is nested more deeply is shown as JSON."""
OPENING = re.compile(r"(?:[^\n]*\n?){1,12}")
OPENING_LENGTH = 1000
NAME_LENGTH = 200
GIST_LENGTH = 80
GIST_ARGUMENTS = 8


@dataclass
class Item:
    label: str
    name: str = ""
    """The argument's real name, if the label does not spell it."""
    description: str = ""
    is_default: bool = False
    is_edited: bool = False
    word: str = ""
    """Stands for a value that is not text, such as "Yes" or "Empty list"."""
    text: str = ""
    folded: str = ""
    """The text's continuation, one click away."""
    items: list["Item"] = field(default_factory=list)
    unshown: int = 0
    """How many more characters or items it has."""

    @property
    def is_block(self) -> bool:
        return "\n" in self.text or len(self.text) > NAME_LENGTH


class Listing(NamedTuple):
    items: list[Item]
    unshown: int
    is_cut: bool


class Gist(NamedTuple):
    text: str
    is_cut: bool


def listing(values: Json, schema: Schema, before: Json | None = None) -> Listing:
    """`before` is what they were until a reviewer edited them."""
    names = _names(values, schema)
    shown = names[:MOST_ARGUMENTS]
    readers = {name: _Reader(ROOM // len(shown), LEVELS) for name in shown}
    items = [reader.member(name, values, schema, 0) for name, reader in readers.items()]
    if before is not None:
        for name, item in zip(shown, items, strict=True):
            item.is_edited = before.get(name) != values.get(name)
    unshown = len(names) - len(shown)
    return Listing(items, unshown, bool(unshown) or any(one.has_cut for one in readers.values()))


def whole(values: Json, schema: Schema) -> list[Item]:
    """Nothing is left out, and nothing folded."""
    if len(names := _names(values, schema)) > MOST_ARGUMENTS:
        return [Item("All arguments", text=visible(as_json(values)))]
    items = [_Reader(math.inf, 0).member(name, values, schema, 0) for name in names]
    for name, item in zip(names, items, strict=True):
        item.text, item.folded = item.text + item.folded, ""
        item.name = visible(name) if len(name) > NAME_LENGTH else item.name
    return items


def _names(values: Json, schema: Schema) -> list[str]:
    """Those that were given, and then those that were left to a default."""
    names = schema.names(values)
    omitted = [name for name in names if name not in values and schema.of(name).default is not None]
    return [*(name for name in names if name in values), *omitted]


@dataclass
class _Reader:
    room: float
    levels: int
    has_cut: bool = False

    def member(self, name: str, values: Json, parent: Schema, level: int) -> Item:
        schema = parent.of(name)
        is_data = level > 0 and name not in parent.properties  # Such as a file's name, as a key.
        item = Item(cut(name, NAME_LENGTH)) if is_data else labelled(name, schema)
        item.is_default = name not in values
        self.room -= len(item.label) + len(item.description)
        self.has_cut |= len(name) > NAME_LENGTH
        return self._filled(item, values.get(name, schema.default), schema, level)

    def _filled(self, item: Item, value: Any, schema: Schema, level: int) -> Item:
        self.room -= ITEM_COST
        if word := _word(value):
            item.word = word
        elif isinstance(value, dict) and level < self.levels:
            names = _names(value, schema)
            self._nest(item, (self.member(n, value, schema, level + 1) for n in names), len(names))
        elif isinstance(value, list) and level < self.levels:
            numbered = ((Item(f"{number}."), one) for number, one in enumerate(value, 1))
            inner = (self._filled(*pair, schema.items, level + 1) for pair in numbered)
            self._nest(item, inner, len(value))
        else:
            self._write(item, value if isinstance(value, str) else as_json(value))
        self.has_cut |= item.unshown > 0
        return item

    def _nest(self, item: Item, inner: Iterable[Item], count: int) -> None:
        for one in inner:
            item.items.append(one)
            if self.room <= 0:
                break
        item.unshown = count - len(item.items)

    def _write(self, item: Item, text: str) -> None:
        kept = text[: int(min(max(self.room, NAME_LENGTH), len(text)))]
        self.room -= len(kept)
        opening = OPENING.match(kept[:OPENING_LENGTH])
        end = opening.end() if opening else 0
        item.text, item.folded = visible(kept[:end]), visible(kept[end:])
        item.unshown = len(text) - len(kept)


def labelled(name: str, schema: Schema) -> Item:
    """A title is the server's word, so a name that it does not spell stands beside it."""
    spelt = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda hump: f" {hump[0].lower()}", name)
    spelt = spelt.replace("_", " ").strip()
    label = schema.title or spelt[:1].upper() + spelt[1:] or as_json(name)
    is_spelt = label.casefold() == spelt.casefold() and name == name.strip("_ ")
    return Item(
        cut(label, NAME_LENGTH),
        "" if is_spelt else cut(name, NAME_LENGTH),
        cut(schema.description, 2 * NAME_LENGTH),
    )


def _word(value: object) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    empty = {str: "Empty text", list: "Empty list", dict: "Empty object", type(None): "Null"}
    return "" if value else empty.get(type(value), "")


def as_json(value: object) -> str:
    """Indented, unless it is long: indenting can multiply its size."""
    compact = json.dumps(value, ensure_ascii=False)
    return compact if len(compact) > ROOM else json.dumps(value, ensure_ascii=False, indent=2)


def visible(text: str) -> str:
    """With escapes, as in JSON, for characters that cannot be seen or that reorder others."""
    hidden = (one for one in set(text) if not one.isprintable() and one not in "\n\t")
    escapes = {ord(one): json.dumps(one)[1:-1].replace("\x7f", r"\u007f") for one in hidden}
    return text.replace("\r\n", "\n").translate(escapes) if escapes else text


def cut(text: str, length: int) -> str:
    return visible(text if len(text) <= length else f"{text[: length - 1]}…")


def gist(values: Json) -> Gist:
    """On one line, the shortest first, so that a long text never crowds out a path."""
    pairs = [
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in islice(values.items(), GIST_ARGUMENTS)
    ]
    told = [cut(pair, GIST_LENGTH).replace("\n", " ↵ ") for pair in sorted(pairs, key=len)]
    if more := len(values) - len(pairs):
        told.append(f"and {more:,} more")
    return Gist(", ".join(told), bool(more) or any(len(pair) > GIST_LENGTH for pair in pairs))


def for_list(requests: QuerySet[Approval]) -> list[Approval]:
    """With only the beginning of long arguments, as a row needs no more. Never decide on these."""
    beginning = Left(Cast("arguments", TextField()), ROOM)
    unused = ("arguments", "result", "origin_trace", "requested_trace")
    rows = list(requests.defer(*unused).annotate(beginning=beginning))
    for row in rows:
        row.arguments = from_json(row.beginning, allow_partial="trailing-strings")
    return list(rows)
