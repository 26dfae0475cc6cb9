import hashlib
import json
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, JsonValue

from approvals.money import Amount, Currency

Json = dict[str, JsonValue]
Moment = Annotated[
    AwareDatetime, Field(gt=datetime(1, 1, 2, tzinfo=UTC), lt=datetime(9999, 12, 31, tzinfo=UTC))
]
BOUND = ("subject", "currency", "facts", "replaces")


def _person(name: str) -> str:
    if not (name := name.strip()).isprintable():
        raise ValueError("give a username or an email address, on one line")
    return name


Person = Annotated[str, Field(max_length=200), AfterValidator(_person)]
"""Whom an agent acts for: their username or email address. Empty names nobody."""


class Quote(BaseModel):
    """What the owner's records say a call would cost and do. Never built from a model's words."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    subject: str = Field(min_length=1, max_length=200)
    """What is spent on. The limit and a rejection apply to it as a whole."""

    amount: Amount | None
    """None when the call cannot be priced."""

    currency: Currency

    facts: Json = {}
    """What an allowance is bound to, and what the policy's thresholds read."""

    evidence: Json = {}
    """For the reviewer's card only. It may change without voiding an allowance."""

    replaces: list[str] = []
    """Names for what the call uses up. Of calls on a subject that share one, only one runs."""

    latest: Moment | None = None
    """The last moment at which the call is of any use. No deadline is later."""

    offer_id: str = Field("", max_length=200)

    concern: str = ""
    """Why a person must look, whatever the policy says."""

    def covers(self, fresh: "Quote") -> bool:
        """Whether an allowance for this quote holds for `fresh`: the same, for no more money."""
        if any(getattr(fresh, name) != getattr(self, name) for name in BOUND):
            return False
        if fresh.concern not in ("", self.concern):
            return False
        if self.amount is None or fresh.amount is None:
            return self.amount == fresh.amount
        return fresh.amount <= self.amount

    @property
    def terms(self) -> str:
        """Stands for what a reviewer was shown: all that an allowance binds, and the price."""
        return hashlib.sha256(self.model_dump_json(include={*BOUND, "amount"}).encode()).hexdigest()

    @property
    def fingerprint(self) -> str:
        """Stands for what someone consents to. The operator pays, so it leaves out the price."""
        return hashlib.sha256(json.dumps(self.facts, sort_keys=True).encode()).hexdigest()
