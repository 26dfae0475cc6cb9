"""Reading the JSON Schema of a tool's arguments, and fitting it to a model's server.

A model may be shown a looser schema than the tool's own, which is what its call is checked against.
"""

from collections.abc import Callable
from itertools import count
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

BRANCHES = ("allOf", "anyOf", "oneOf")
DEFINITIONS = ("$defs", "definitions")
# Definitions that use each other twice would double the schema at each level.
MOST_REFERENCES = 200


def has_default(schema: object) -> bool:
    return isinstance(schema, dict) and schema.get("default") is not None


def parts_of(root: dict[str, Any]) -> list[dict[str, Any]]:
    """The schema, and those within it that describe the same object."""
    parts = [root]
    for part in parts:
        inner = [part.get(key) for key in ("if", "then", "else")]
        inner += [one for key in BRANCHES for one in part.get(key, ())]
        inner += part.get("dependentSchemas", {}).values()
        match str(part.get("$ref")).split("/"):
            case ["#", section, name]:
                inner.append(root.get(section, {}).get(name))
        parts += [one for one in inner if isinstance(one, dict) and one not in parts]
    return parts


def lean(schema: Any, needs_null: bool) -> Any:
    """Ollama's templates cannot show a nullable type, so it goes where leaving it out will do."""
    if not isinstance(schema, dict):
        return schema
    unused = {"title"} if has_default(schema) else {"title", "default"}
    options = [option for option in schema.get("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1 and isinstance(options[0], dict) and not needs_null:
        schema, unused = {**options[0], **schema}, {*unused, "anyOf"}
    return {key: value for key, value in schema.items() if key not in unused}


def one_object(root: Schema) -> Schema:
    """OpenAI refuses branches at the top and lists without `items`. Ollama drops the branches."""
    properties: Schema = {}
    for part in parts_of(root):
        for name, schema in part.get("properties", {}).items():
            is_another = properties.setdefault(name, schema) != schema
            if is_another and name not in root.get("properties", ()):
                properties[name] = {"anyOf": [properties[name], schema]}
    left_out = (*BRANCHES, "$ref", "enum", "not")
    kept = {key: value for key, value in root.items() if key not in left_out}
    return _with_items({**kept, "type": "object", "properties": properties})


def _with_items(schema: Schema) -> Schema:
    is_list = "array" in str(schema.get("type"))
    return _with_inner({"items": {}, **schema} if is_list else schema, _with_items)


def without_references(root: Schema) -> Schema:
    """Ollama drops `$ref`, `allOf`, `oneOf` and `const`, so each is said in words that it keeps."""
    followed = count()

    def spell_out(schema: Schema, within: tuple[str, ...]) -> Schema:
        schema = {key: value for key, value in schema.items() if key not in DEFINITIONS}
        if len(schema.get("allOf", ())) == 1 and isinstance(schema["allOf"][0], dict):
            schema = {**schema.pop("allOf")[0], **schema}
        if reference := schema.pop("$ref", None):
            target = _target(root, reference)
            if reference not in within and next(followed) < MOST_REFERENCES:
                return spell_out({**target, **schema}, (*within, reference))
            schema.setdefault("type", target.get("type", "object"))
        if "const" in schema:
            schema["enum"] = [schema.pop("const")]
        if "oneOf" in schema:
            schema["anyOf"] = schema.pop("oneOf")
        return _with_inner(schema, lambda inner: spell_out(inner, within))

    return spell_out(root, ("#",))


def _target(root: Schema, reference: str) -> Schema:
    """Empty, which allows anything, unless the reference leads to a part of `root`."""
    start, *steps = unquote(reference).split("/")
    found: Any = root if start == "#" else None
    for step in steps:
        if isinstance(found, list):
            found = {str(position): one for position, one in enumerate(found)}
        key = step.replace("~1", "/").replace("~0", "~")
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _with_inner(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy, with `change` applied to each schema directly inside it."""

    def changed(inner: Any) -> Any:
        if isinstance(inner, list):
            return [changed(one) for one in inner]
        return change(inner) if isinstance(inner, dict) else {}

    copy = dict(schema)
    for key, value in schema.items():
        if key in ("properties", *DEFINITIONS):
            copy[key] = {name: changed(inner) for name, inner in value.items()}
        elif key in ("items", "prefixItems", "additionalProperties", *BRANCHES):
            copy[key] = value if isinstance(value, bool) else changed(value)
    return copy
