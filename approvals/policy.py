"""The policy file: for each tool, what it does and when a person looks."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator
from decimal import ROUND_UP, Decimal
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from babel.numbers import is_currency
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from approvals.conf import settings
from approvals.money import LARGEST, SMALLEST, Amount, Currency
from approvals.quotes import Json, Quote
from approvals.thresholds import DottedPath, Queue, Threshold, number, value_at
from approvals.validation import describe

DEFAULT_QUEUE = "duty"
CLIENT = "client:"
"""With a client's name, the agent that it is when it asks the gate from elsewhere."""

Seconds = Annotated[float, Field(gt=0, le=366 * 86400)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ToolPolicy(Section):
    effect: Literal["read", "write", "spend"]
    review: Literal["never", "over_limit", "threshold", "always", "afterwards", "deny"]
    two_people: StrictBool = False
    amount_argument: DottedPath | None = None
    amount_scale: Annotated[int, Field(strict=True, ge=1, le=10**18)] | None = None
    currency_argument: DottedPath | None = None
    reversible: StrictBool = False
    idempotent: StrictBool = False
    thresholds: tuple[Threshold, ...] = ()
    queue: Queue | None = None
    deadline_seconds: Seconds | None = None

    @model_validator(mode="after")
    def is_consistent(self) -> Self:
        if self.review == "afterwards" and not self.reversible:
            raise ValueError('review = "afterwards" needs reversible = true')
        if self.review == "never" and self.effect == "spend":
            raise ValueError('the limit bounds all spending, so use review = "over_limit"')
        if self.review == "over_limit" and self.effect != "spend":
            raise ValueError('review = "over_limit" needs effect = "spend"')
        if self.review == "threshold" and not self.thresholds:
            raise ValueError('review = "threshold" needs at least one entry in thresholds')
        if self.review == "never" and self.thresholds:
            raise ValueError('thresholds send calls to a person, so use review = "threshold"')
        if self.review == "never" and self.two_people:
            raise ValueError('nobody looks at these calls, so two_people needs review = "always"')
        if self.amount_argument and self.effect != "spend":
            raise ValueError('amount_argument needs effect = "spend"')
        if (self.amount_scale or self.currency_argument) and not self.amount_argument:
            raise ValueError("amount_scale and currency_argument need amount_argument")
        return self

    def priced(self, arguments: Json, quote: Quote) -> Quote:
        """`quote`, with the amount that the arguments name. They never lower a quote's own."""
        if not self.amount_argument:
            return quote
        amount, currency = number(value_at(arguments, self.amount_argument)), quote.currency
        if self.currency_argument:
            named = str(value_at(arguments, self.currency_argument)).upper()
            if is_currency(named) and (quote.amount is None or named == currency):
                currency = named
            else:
                amount = None
        if amount is not None and 0 <= (amount := amount / (self.amount_scale or 1)) <= LARGEST:
            amount = max(abs(amount).quantize(SMALLEST, ROUND_UP), quote.amount or Decimal(0))
        else:
            amount = None
        return quote.model_copy(update={"amount": amount, "currency": currency})


class Limit(Section):
    amount: Amount = Field(default_factory=lambda: settings.APPROVAL_LIMIT)
    currency: Currency = Field(default_factory=lambda: settings.CURRENCY)
    per: str | None = None
    window_seconds: Seconds | None = None


class Total(Section):
    """Bounds all of an agent's automatic spending together, in its limit's currency."""

    amount: Amount
    window_seconds: Seconds | None = None


class Policy(Section):
    limit: Limit = Field(default_factory=Limit)
    total: Total | None = None
    queue: Queue = DEFAULT_QUEUE
    deadline_seconds: Seconds = Field(default_factory=lambda: settings.APPROVAL_TIMEOUT_SECONDS)
    two_people_above: Amount | None = None
    max_revisions: int = Field(2, ge=0)
    max_extensions: int = Field(2, ge=0)
    claim_seconds: Seconds = 600
    report_seconds: Seconds = 600
    tools: dict[str, ToolPolicy] = {}

    def tool(self, name: str) -> ToolPolicy:
        return self.tools.get(name, UNLISTED)

    @property
    def queues(self) -> set[str]:
        """Every queue that it can send a request to."""
        tools = self.tools.values()
        named = [tool.queue for tool in tools]
        named += [threshold.queue for tool in tools for threshold in tool.thresholds]
        return {self.queue, *filter(None, named)}

    def is_free(self, name: str) -> bool:
        """Whether a call needs no allowance at all."""
        tool = self.tool(name)
        return tool.effect == "read" and tool.review == "never"

    def denial(self, name: str, arguments: Json, facts: Json) -> str:
        """Why this call may not be made, whoever would approve it. Empty if it may."""
        tool = self.tool(name)
        if tool.review == "deny":
            return f"The policy denies every {name} call, and nobody can approve one."
        for threshold in tool.thresholds:
            if why := threshold.denial(arguments, facts):
                return f"{why} The policy denies this call, and nobody can approve it."
        return ""

    @cached_property
    def flattened(self) -> dict[str, str]:
        """Each dotted key with its value as TOML, also those that come from settings."""
        return dict(_flat("", self.model_dump(warnings=False)))  # A setting may be an int.

    @cached_property
    def version(self) -> str:
        """The same wherever the same policy is loaded, however its file is laid out."""
        return hashlib.sha256(json.dumps(self.flattened, sort_keys=True).encode()).hexdigest()[:12]


def _flat(prefix: str, table: dict[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flat(f"{prefix}{toml_key(name)}.", value)
        elif not (value is None or value is False or value == ()):
            yield prefix + toml_key(name), _toml_value(value)


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml_value(name)


def _toml_value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml_value, value))}]"
    if isinstance(value, dict):
        pairs = (f"{key} = {_toml_value(one)}" for key, one in value.items() if one is not None)
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)
    return f"{Decimal(str(value)).normalize():f}"


UNLISTED = ToolPolicy(effect="spend", review="always")

declared: dict[str, Policy] = {}
"""By agent, the policies that AGENTS_FILE gives."""

packaged: set[str] = set()
"""The agents that the project ships, which follow POLICY_FILE. An app's `ready` adds them."""


def read[Shape: Section](shape: type[Shape], path: Path, setting: str) -> Shape:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return shape.model_validate(tomllib.loads(text, parse_float=Decimal))
    except ValidationError as error:
        raise ImproperlyConfigured(f"{setting} {path}: {describe(error)}") from None
    except (OSError, ValueError) as error:
        raise ImproperlyConfigured(f"{setting} {path}: {error}") from None


def load(path: Path) -> Policy:
    return read(Policy, path, "POLICY_FILE")


@cache
def current() -> Policy:
    """The one in POLICY_FILE. With no such file, one that mentions no tool."""
    return load(Path(settings.POLICY_FILE)) if settings.POLICY_FILE else Policy()


def is_packaged(agent: str) -> bool:
    return agent in packaged


def follows_policy_file(agent: str) -> bool:
    """A packaged agent does. In a project with none, so does a gate client with no policy."""
    if packaged:
        return agent in packaged
    return agent.startswith(CLIENT) and agent not in declared


def of(agent: str) -> Policy:
    """An agent that has none gets one that mentions nothing, so that a person sees every call."""
    return current() if follows_policy_file(agent) else declared.get(agent) or Policy()


def by_agent() -> dict[str, Policy]:
    return {**dict.fromkeys(sorted(packaged), current()), **declared}


def every() -> list[Policy]:
    return [current(), *declared.values()]
