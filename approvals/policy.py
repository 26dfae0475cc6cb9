"""The policy file: for each tool, what it does and when a person looks."""

import tomllib
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from approvals.conf import settings
from approvals.money import Amount, Currency
from approvals.validation import describe

DEFAULT_QUEUE = "duty"
CLIENT = "client:"
"""With a client's name, the agent that it is when it asks the gate from elsewhere."""

Queue = Annotated[str, Field(pattern=r"^[a-z0-9_-]{1,50}$")]
Seconds = Annotated[float, Field(gt=0, le=366 * 86400)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Threshold(Section):
    fact: str
    above: Decimal | None = None
    below: Decimal | None = None
    equals: StrictBool | str | None = None
    queue: Queue | None = None

    @model_validator(mode="after")
    def has_one_test(self) -> Self:
        if [self.above, self.below, self.equals].count(None) != 2:
            raise ValueError("give exactly one of above, below and equals")
        return self


class ToolPolicy(Section):
    effect: Literal["read", "write", "spend"]
    review: Literal["never", "over_limit", "threshold", "always", "afterwards"]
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
        return self


class Limit(Section):
    amount: Amount = Field(default_factory=lambda: settings.APPROVAL_LIMIT)
    currency: Currency = Field(default_factory=lambda: settings.CURRENCY)
    per: str | None = None
    window_seconds: Seconds | None = None


class Policy(Section):
    limit: Limit = Field(default_factory=Limit)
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
