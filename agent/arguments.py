"""Turning what a model or a reviewer wrote into the exact arguments that a tool will get."""

import json
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry

from agent.prompts import Tool
from approvals.errors import Invalid
from approvals.quotes import Json
from approvals.validation import storable

LENGTH = 10_000


def loads(text: str, length: int = LENGTH) -> Json | None:
    """The JSON object in `text`, or None if it is anything else, or is not fit to store."""
    try:
        value = json.loads(text) if len(text) <= length else None
        plain = json.dumps(value, allow_nan=False, ensure_ascii=False)
    except (ValueError, RecursionError):
        return None
    has_nul = "\\u0000" in plain.replace("\\\\", "")
    is_text = plain == storable(plain) and not has_nul
    return value if isinstance(value, dict) and is_text else None


def exact(tool: Tool, given: Json) -> Json:
    """Only the tool's own parameters, with defaults filled in, so that equal calls look equal."""
    checked = {}
    for name, schema in tool.schema.get("properties", {}).items():
        value = given.get(name)
        if value is not None:
            checked[name] = _typed(value, schema)
        elif schema.get("default") is not None:
            checked[name] = schema["default"]
    # With a registry of its own, it fetches no `$ref` that someone else's schema points to.
    validator = Draft202012Validator(tool.schema, registry=Registry())
    if fault := best_match(validator.iter_errors(checked)):
        place = ".".join(map(str, fault.absolute_path)) or "arguments"
        raise Invalid(f"{place}: {fault.message}.")
    return checked


def _typed(value: Any, schema: dict[str, Any]) -> Any:
    """Models write 2 as "2" or 2.0, and true as "true"."""
    types = [option.get("type") for option in schema.get("anyOf", [schema])]
    if isinstance(value, str) and "string" not in types and None not in types:
        with suppress(KeyError):
            value = (loads(f'{{"value": {value}}}') or {})["value"]
    if isinstance(value, float) and value.is_integer() and "integer" in types:
        return int(value)
    return value
