"""Turning what a model or a reviewer wrote into the exact arguments that a tool will get."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jsonschema_rs import Draft7Validator, ValidationError, Validator, validator_for

from agent.llm.prompts import Tool
from approvals.errors import Invalid
from approvals.quotes import Json
from approvals.validation import json_object

# The keywords that fail when a value has the wrong type.
TYPE_FAULTS = {"type", "enum", "const", "anyOf", "oneOf"}


def exact(tool: Tool, given: Json) -> Json:
    """What is valid under the tool's schema passes untouched. The rest is mended, or refused."""
    validator = _validator(json.dumps(tool.schema))
    checked = dict(given) if tool.is_outside else _canonical(tool, given)
    faults = list(validator.iter_errors(checked))
    paths = [fault.instance_path for fault in faults if fault.kind.name in TYPE_FAULTS]
    for name in {str(path[0]) for path in paths if len(path) == 1}:
        _mend(checked, name)
    if faults and (fault := next(validator.iter_errors(checked), None)):
        place = ".".join(map(str, fault.instance_path)) or "arguments"
        raise Invalid(f"{place}: {_explained(fault)}.")
    return checked


def for_quote(quoting: Tool, tool: Tool, call: Json) -> Json:
    """The part of a call that its quote tool takes. It must price what `tool` will really do."""
    taken = {name: value for name, value in (tool.defaults | call).items() if quoting.takes(name)}
    checked = exact(quoting, taken)
    for name in taken.keys() - checked.keys():
        if quoting.defaults.get(name) is not None:
            raise Invalid(f"{name}: it takes no null, and would price its default instead.")
    return checked


def _canonical(tool: Tool, given: Json) -> Json:
    """Our own tools compare each parameter with their allowance, so a call has one spelling."""
    stated = {name: _whole(value) for name, value in given.items() if value is not None}
    return {name: value for name, value in (tool.defaults | stated).items() if tool.takes(name)}


def _mend(arguments: Json, name: str) -> None:
    """Models write 2 as "2", true as "true", and null for what they mean to leave out."""
    value = arguments[name]
    if value is None:
        del arguments[name]
    elif isinstance(value, str):
        meant = (json_object(f'{{"value": {value}}}') or {}).get("value")
        arguments[name] = value if meant is None else _whole(meant)


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _explained(fault: ValidationError) -> str:
    """Where no alternative fits, what is wrong under each."""
    branches = getattr(fault.kind, "context", ()) if fault.kind.name in TYPE_FAULTS else ()
    if branches and all(branches):
        return ", or ".join(_explained(branch[0]) for branch in branches)
    return fault.message


@lru_cache(1000)
def _validator(written: str) -> Validator:
    """In the schema's own dialect. Offline, so that nobody's `$ref` makes us fetch anything."""
    schema = json.loads(written)
    try:
        return validator_for(schema, validate_formats=False, offline=True)
    except ValidationError as fault:
        if "$schema" not in schema:  # Older servers write draft 7 without saying so.
            with suppress(ValidationError):
                return Draft7Validator(schema, validate_formats=False, offline=True)
        raise Invalid(f"The tool's own schema cannot be used: {fault.message}.") from None
