import json

from pydantic import JsonValue, ValidationError

JSON_LENGTH = 10_000
DEPTH = 64
"""How deeply JSON may nest. Libraries that recurse through it fail at a few hundred levels."""


def describe(error: ValidationError) -> str:
    """Each fault with its place. The values are left out, as some are secrets."""
    faults = []
    for fault in error.errors():
        place = ".".join(map(str, fault["loc"]))
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        cause = cause.removeprefix("Value error, ")
        faults.append(f"{place}: {cause}" if place else cause)
    return "; ".join(faults)


def missing_noun(error: Exception) -> str:
    """`run`, for a `Run.DoesNotExist`."""
    return type(error).__qualname__.split(".")[0].lower()


def storable(text: str) -> str:
    """`text` without NULs and lone surrogates, which a database would refuse."""
    return text.replace("\0", "").encode(errors="ignore").decode()


def json_object(text: str, length: int = JSON_LENGTH) -> dict[str, JsonValue] | None:
    """The JSON object in `text`, or None if it is anything else, or is not fit to store."""
    try:
        value = json.loads(text) if len(text) <= length else None
        plain = json.dumps(value, allow_nan=False, ensure_ascii=False)
    except (ValueError, RecursionError):
        return None
    has_nul = "\\u0000" in plain.replace("\\\\", "")
    is_text = plain == storable(plain) and not has_nul
    return value if isinstance(value, dict) and is_text and not is_too_deep(value) else None


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(DEPTH):
        lists = (one.values() if isinstance(one, dict) else one for one in _nested(level))
        if not (level := [item for items in lists for item in items]):
            return False
    return bool(_nested(level))


def _nested(values: list[object]) -> list[dict[object, object] | list[object]]:
    return [value for value in values if isinstance(value, dict | list)]
