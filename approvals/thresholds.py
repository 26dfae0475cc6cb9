"""Testing one value of a call: a fact of its quote, or one of its arguments."""

import json
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StrictBool, StrictStr, model_validator

from approvals.quotes import Json

Queue = Annotated[str, Field(pattern=r"^[a-z0-9_-]{1,50}$")]
DottedPath = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]

SHOWN_LENGTH = 80


def value_at(arguments: Json, path: str) -> JsonValue:
    """What a path such as `items.0.price` leads to, or None."""
    value: JsonValue = arguments
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def number(value: object) -> Decimal | None:
    """Only a JSON number is one. A tool may read the text "1.000" as one or as a thousand."""
    if type(value) not in (int, float):
        return None
    return exact if (exact := Decimal(str(value))).is_finite() else None


class Threshold(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    fact: str | None = None
    argument: DottedPath | None = None
    above: Decimal | None = None
    below: Decimal | None = None
    equals: StrictBool | str | None = None
    allowed: Annotated[tuple[StrictBool | StrictStr | Decimal, ...], Field(min_length=1)] | None = (
        None
    )
    then: Literal["review", "deny"] = "review"
    queue: Queue | None = None

    @model_validator(mode="after")
    def is_consistent(self) -> Self:
        if bool(self.fact) == bool(self.argument):
            raise ValueError("give exactly one of fact and argument")
        if [self.above, self.below, self.equals, self.allowed].count(None) != 3:
            raise ValueError("give exactly one of above, below, equals and allowed")
        if self.then == "deny" and self.queue:
            raise ValueError("a call that is denied goes to no queue")
        return self

    def crossing(self, arguments: Json, facts: Json) -> str:
        """Why it is crossed, if it is. A value that is missing or unreadable crosses it."""
        value = self._value(arguments, facts)
        label = (self.argument or self.fact or "").replace("_", " ")
        unreadable = f"The {'call' if self.argument else 'quote'} gives no usable {label}."
        if self.allowed:
            if value is None or value == []:
                return unreadable
            items = value if isinstance(value, list) else [value]
            others = [item for item in items if not self._allows(item)]
            return f"The {label} {_shown(others[0])} is not an allowed one." if others else ""
        if self.equals is not None:
            if type(value) is not type(self.equals):
                return unreadable
            return f"The {label} is {value}." if value == self.equals else ""
        if (exact := number(value)) is None:
            return unreadable
        if self.above is not None and exact > self.above:
            return f"The {label} is {value}, above {self.above}."
        if self.below is not None and exact < self.below:
            return f"The {label} is {value}, below {self.below}."
        return ""

    def denial(self, arguments: Json, facts: Json) -> str:
        """What was left out, such as an optional `force`, is for a person to judge."""
        if self.then != "deny" or (self._value(arguments, facts) is None and not self.allowed):
            return ""
        return self.crossing(arguments, facts)

    def _value(self, arguments: Json, facts: Json) -> JsonValue:
        return value_at(arguments, self.argument) if self.argument else facts.get(self.fact or "")

    def _allows(self, value: JsonValue) -> bool:
        """By type as well: to Python, true is 1."""
        given = value if (exact := number(value)) is None else exact
        return any(type(one) is type(given) and one == given for one in self.allowed or ())


def _shown(value: JsonValue) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= SHOWN_LENGTH else f"{text[:SHOWN_LENGTH]}…"
