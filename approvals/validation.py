from pydantic import ValidationError


def describe(error: ValidationError) -> str:
    """Each fault with its place. The values are left out, as some are secrets."""
    faults = []
    for fault in error.errors():
        place = ".".join(map(str, fault["loc"]))
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        cause = cause.removeprefix("Value error, ")
        faults.append(f"{place}: {cause}" if place else cause)
    return "; ".join(faults)


def storable(text: str) -> str:
    """`text` without NULs and lone surrogates, which a database would refuse."""
    return text.replace("\0", "").encode(errors="ignore").decode()
