"""Reading the JSON Schema of a tool's arguments."""

from typing import Any


def has_default(schema: object) -> bool:
    return isinstance(schema, dict) and schema.get("default") is not None


def parts_of(root: dict[str, Any]) -> list[dict[str, Any]]:
    """The schema, and those within it that describe the same object."""
    parts = [root]
    for part in parts:
        inner = [part.get(key) for key in ("if", "then", "else")]
        inner += [one for key in ("allOf", "anyOf", "oneOf") for one in part.get(key, ())]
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
