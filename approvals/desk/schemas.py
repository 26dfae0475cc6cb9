"""What a JSON Schema says that a person can use. Someone else wrote it, so any part may be odd."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

MOST_PARTS = 50


@dataclass(frozen=True)
class Schema:
    """Of one value. `root` is the whole schema, which its `$ref`s point into."""

    own: Any = None
    root: Any = None

    @cached_property
    def _parts(self) -> list[dict[str, Any]]:
        """Those that certainly hold. Of alternatives, that is only the one beside null."""
        parts = [self.own] if isinstance(self.own, dict) else []
        for part in parts:
            inner = [self._target(part.get("$ref")), *_listed(part.get("allOf"))]
            options = _listed(part.get("anyOf") or part.get("oneOf"))
            if len(options := [one for one in options if one != {"type": "null"}]) == 1:
                inner += options
            if len(parts) < MOST_PARTS:
                parts += [one for one in inner if isinstance(one, dict) and one not in parts]
        return parts

    def _target(self, reference: object) -> object:
        start, *steps = str(reference).split("/")
        found = (self.root or self.own) if start == "#" else None
        for step in steps:
            found = found.get(step) if isinstance(found, dict) else None
        return found

    def _all[T](self, keyword: str, kind: type[T]) -> list[T]:
        return [part[keyword] for part in self._parts if isinstance(part.get(keyword), kind)]

    def _inner(self, own: object) -> "Schema":
        return Schema(own, self.root or self.own)

    @property
    def title(self) -> str:
        """Its own. That of a `$ref` would name the type, and not the argument."""
        title = self.own.get("title") if isinstance(self.own, dict) else None
        return title if isinstance(title, str) else ""

    @property
    def description(self) -> str:
        return next(iter(self._all("description", str)), "")

    @property
    def default(self) -> Any:
        """None if it states none."""
        return next((part["default"] for part in self._parts if "default" in part), None)

    @property
    def choices(self) -> list[Any]:
        return next(iter(self._all("enum", list)), [])

    @property
    def type(self) -> str:
        """Empty unless there is exactly one, apart from null."""
        named = [*self._all("type", str), *(one for its in self._all("type", list) for one in its)]
        types = set(map(str, named)) - {"null"}
        return types.pop() if len(types) == 1 else ""

    @cached_property
    def properties(self) -> dict[str, "Schema"]:
        tables = self._all("properties", dict)
        return {name: self._inner(own) for table in tables for name, own in table.items()}

    def requires(self, name: str) -> bool:
        return any(name in names for names in self._all("required", list))

    @cached_property
    def items(self) -> "Schema":
        return self._inner(next(iter(self._all("items", dict)), None))

    def of(self, name: str) -> "Schema":
        return self.properties.get(name) or Schema()

    def names(self, given: dict[str, Any]) -> list[str]:
        """Its required properties, its others, and then any that were given besides."""
        required = [str(name) for names in self._all("required", list) for name in names]
        first = [name for name in required if name in self.properties]
        return list(dict.fromkeys([*first, *self.properties, *given]))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
