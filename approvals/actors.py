"""Who is acting, and what they may do."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

from django.db.models import QuerySet
from django.http import HttpRequest

from approvals import policy
from approvals.errors import Forbidden
from approvals.models import Approval, Member, Role
from approvals.money import money

DECIDERS = frozenset({Role.REVIEWER, Role.SUPERVISOR})
STAFF = DECIDERS | {Role.AUDITOR}


@dataclass(frozen=True)
class Actor:
    kind: str
    user_id: int | None = None
    roles: frozenset[str] = frozenset()
    queues: frozenset[str] = frozenset()
    ceiling: Decimal | None = None
    address: str = ""
    user_agent: str = ""

    @classmethod
    def agent(cls, name: str) -> Self:
        return cls(f"agent:{name}")

    @classmethod
    def member(cls, member: Member) -> Self:
        roles, queues = frozenset(member.roles), frozenset(member.queues)
        return cls("user", member.pk, roles, queues, member.ceiling)

    @classmethod
    def signed_in(cls, request: HttpRequest) -> Self:
        """The session's user. Anyone else gets an actor with no rights."""
        user_id = request.user.pk
        member = Member.objects.filter(pk=user_id).first() if user_id else None
        return (cls.member(member) if member else cls("user", user_id)).making(request)

    def making(self, request: HttpRequest) -> Self:
        """This actor, with where their request came from."""
        user_agent = request.META.get("HTTP_USER_AGENT", "")[:500]
        return replace(self, address=request.META.get("REMOTE_ADDR", ""), user_agent=user_agent)

    def has(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    def require(self, *roles: str) -> None:
        if not self.has(*roles):
            raise Forbidden(f"This needs the role {' or '.join(sorted(roles))}.")

    def visible(self) -> QuerySet[Approval]:
        """The approvals that this actor may read."""
        self.require(*STAFF)
        if self.has(Role.SUPERVISOR, Role.AUDITOR):
            return Approval.objects.all()
        return Approval.objects.filter(queue__in=self.queues)

    def check_may_decide(self, approval: Approval) -> None:
        self.require(*DECIDERS)
        if not self.has(Role.SUPERVISOR) and approval.queue not in self.queues:
            raise Forbidden(f"This request is in the {approval.queue} queue, which is not yours.")
        if self.user_id == approval.requested_by_id:
            raise Forbidden("You asked for this run, so someone else must decide it.")

    def check_ceiling(self, amount: Decimal | None, currency: str) -> None:
        if self.ceiling is None:
            return
        if amount is None:
            raise Forbidden("This has no known price, so it needs someone without a ceiling.")
        if currency != policy.current().limit.currency:
            raise Forbidden(f"This is priced in {currency}, so it needs someone without a ceiling.")
        if amount > self.ceiling:
            raise Forbidden(
                f"{money(amount, currency)} is over your {money(self.ceiling, currency)} ceiling, "
                "so someone with a higher one must approve it."
            )


SWEEPER = Actor("sweeper")
TRAVELLER = Actor("traveller")
COMMAND = Actor("command")
