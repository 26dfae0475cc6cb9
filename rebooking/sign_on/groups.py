"""What each of the provider's groups gives, and what several of them add up to."""

import tomllib
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Self

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, Field, ValidationError, model_validator

from approvals.actors import DECIDERS, STAFF
from approvals.models import Member, Role
from approvals.money import Amount, Currency
from approvals.policy import DEFAULT_QUEUE
from approvals.thresholds import Queue
from approvals.validation import describe

ANY_OTHER_QUEUE = "*"


class Group(BaseModel, extra="forbid", frozen=True):
    roles: frozenset[Role] = frozenset()
    queues: frozenset[Queue] = Field(frozenset({DEFAULT_QUEUE}), min_length=1)
    ceilings: dict[Currency, Amount] = {}
    admin: bool = False

    @model_validator(mode="after")
    def every_key_has_an_effect(self) -> Self:
        if not (self.roles or self.admin):
            raise ValueError("give it roles, or admin = true")
        if programs := self.roles - STAFF:
            raise ValueError(f"{min(programs)} is a role for programs, which use tokens")
        if "queues" in self.model_fields_set and Role.REVIEWER not in self.roles:
            raise ValueError("queues need the role reviewer")
        if self.ceilings and not self.roles & DECIDERS:
            raise ValueError("ceilings need the role reviewer or supervisor")
        return self

    def decides_in(self, queue: str) -> bool:
        is_reviewer = Role.REVIEWER in self.roles and queue in self.queues
        return is_reviewer or Role.SUPERVISOR in self.roles


class _File(BaseModel, extra="forbid"):
    groups: dict[str, Group]


@cache
def declared() -> dict[str, Group]:
    if not (path := settings.OIDC_GROUPS_FILE):
        return {}
    try:
        return _File.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).groups
    except (OSError, ValueError) as error:
        fault = describe(error) if isinstance(error, ValidationError) else error
        raise ImproperlyConfigured(f"Check OIDC_GROUPS_FILE, {path}: {fault}") from None


def rights(groups: Sequence[Group]) -> Member:
    """Those of someone who is in all of these groups. It is not saved."""
    roles = {role.value for group in groups for role in group.roles}
    queues = {queue for group in groups if Role.REVIEWER in group.roles for queue in group.queues}
    ceilings = _ceilings(groups, [*queues, ANY_OTHER_QUEUE])
    written = {currency: f"{ceilings[currency].normalize():f}" for currency in sorted(ceilings)}
    return Member(roles=sorted(roles), queues=sorted(queues), ceilings=written)


def _ceilings(groups: Sequence[Group], queues: Sequence[str]) -> dict[str, Decimal]:
    """In each queue the most generous group counts. But a person has the same ceilings in all of
    their queues, so the lowest of those is taken: groups never add up to what none of them gave.
    """
    by_queue = [[g.ceilings for g in groups if g.decides_in(queue)] for queue in queues]
    limited = [given for given in by_queue if given and all(given)]
    currencies = {currency for given in limited for ceilings in given for currency in ceilings}
    return {
        currency: min(max(one.get(currency, Decimal(0)) for one in given) for given in limited)
        for currency in currencies
    }
