"""Who is acting, and what they may do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Self

from django.db.models import Exists, Model, OuterRef, Q, QuerySet
from django.http import HttpRequest

from approvals import policy
from approvals.errors import Forbidden
from approvals.models import Approval, Member, Role
from approvals.models.gate import ADVICE
from approvals.money import money
from approvals.people import ceilings
from approvals.people.users import USERNAME, User

DECIDERS = frozenset({Role.REVIEWER, Role.SUPERVISOR})
STAFF = DECIDERS | {Role.AUDITOR}


@dataclass(frozen=True)
class Actor:
    kind: str
    user_id: int | None = None
    roles: frozenset[str] = frozenset()
    queues: frozenset[str] = frozenset()
    ceilings: Mapping[str, Decimal] = field(default_factory=dict, hash=False)
    """By currency. Someone with none may approve any amount."""
    agents: frozenset[str] = frozenset()
    """The agents that their token reaches. Empty means all."""
    address: str = ""
    user_agent: str = ""

    @classmethod
    def agent(cls, name: str) -> Self:
        return cls(f"agent:{name}")

    @classmethod
    def member(cls, member: Member) -> Self:
        roles, queues = frozenset(member.roles), frozenset(member.queues)
        most = {currency: Decimal(amount) for currency, amount in member.ceilings.items()}
        return cls("user", member.pk, roles, queues, most)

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

    def reaches(self, agent: str) -> bool:
        return not self.agents or agent in self.agents

    def require_agent(self, agent: str) -> None:
        if not self.reaches(agent):
            raise Forbidden(f"This token is only for {', '.join(sorted(self.agents))}.")

    def reached(self, agent_field: str = "agent") -> Q:
        """`reaches`, as a filter."""
        return Q(**{f"{agent_field}__in": self.agents}) if self.agents else Q()

    @property
    def has_every_queue(self) -> bool:
        return self.has(Role.SUPERVISOR, Role.AUDITOR)

    def visible(self) -> QuerySet[Approval]:
        """The requests that this actor may read: those of their queues and their token's agents.

        This is the one rule. Whatever tells of a request is shown only to those who may read it.
        """
        self.require(*STAFF)
        queues = Q() if self.has_every_queue else Q(queue__in=self.queues)
        return Approval.objects.filter(queues, self.reached())

    def sees(self, approval: Approval) -> bool:
        """`visible`, for a request that is already loaded."""
        is_in_queue = self.has_every_queue or approval.queue in self.queues
        return self.has(*STAFF) and is_in_queue and self.reaches(approval.agent)

    def only_visible[Row: Model](self, rows: QuerySet[Row]) -> QuerySet[Row]:
        """Of rows with an `approval_id`, such as purchases and audit entries, those to show."""
        if self.has_every_queue and not self.agents:
            return rows
        its_request = self.visible().filter(pk=OuterRef("approval_id"))
        return rows.filter(Q(approval_id=None) | Exists(its_request))

    def check_may_decide(self, approval: Approval) -> None:
        self.require(*DECIDERS)
        self.require_agent(approval.agent)
        if not self.has(Role.SUPERVISOR) and approval.queue not in self.queues:
            raise Forbidden(f"This request is in the {approval.queue} queue, which is not yours.")
        if self.user_id == approval.requested_by_id:
            raise Forbidden("You asked for this run, so someone else must decide it.")
        if approval.on_behalf_of and approval.on_behalf_of.casefold() in self.names:
            raise Forbidden("The agent asked this on your behalf, so someone else must decide it.")

    @cached_property
    def names(self) -> set[str]:
        """Those by which a request may say that it is on their behalf."""
        users = User.objects.filter(pk=self.user_id or 0).values_list(USERNAME, "email")
        return {name.casefold() for user in users for name in user if name}

    def own_requests(self) -> Q:
        """Those that they asked for, or that were asked on their behalf."""
        named = (Q(on_behalf_of__iexact=name) for name in self.names)
        return Q(Q(requested_by=self.user_id), *named, _connector=Q.OR)

    @property
    def ceilings_shown(self) -> str:
        return ceilings.shown(self.ceilings)

    def check_within_ceiling(self, approval: Approval) -> None:
        """What spends nothing needs no ceiling. A purchase with no price may cost anything."""
        if approval.is_advice or approval.amount == 0:
            return
        effect = policy.of(approval.agent).tool(approval.tool).effect
        if approval.amount is not None or effect == "spend":
            self.check_ceiling(approval.amount, approval.currency)

    def check_ceiling(self, amount: Decimal | None, currency: str) -> None:
        if not self.ceilings:
            return
        if amount is None:
            raise Forbidden("This has no known price, so it needs someone without a ceiling.")
        if (ceiling := self.ceilings.get(currency)) is None:
            raise Forbidden(
                f"This is priced in {currency}, and your ceiling is {self.ceilings_shown}, "
                f"so someone who may approve {currency} must do it."
            )
        if amount > ceiling:
            raise Forbidden(
                f"{money(amount, currency)} is over your {money(ceiling, currency)} ceiling, "
                "so someone with a higher one must approve it."
            )

    def within_ceiling(self) -> Q:
        """`check_within_ceiling`, as a filter."""
        if not self.ceilings:
            return Q()
        within = Q(kind__in=ADVICE) | Q(amount=0)
        for currency, ceiling in self.ceilings.items():
            within |= Q(currency=currency, amount__lte=ceiling)
        for agent, rules in policy.by_agent().items():
            within |= Q(agent=agent) & _unpaid(rules)
        if not policy.packaged:  # Gate clients with no policy of their own follow the file.
            theirs = Q(agent__startswith=policy.CLIENT) & ~Q(agent__in=list(policy.declared))
            within |= theirs & _unpaid(policy.current())
        return within


def _unpaid(rules: policy.Policy) -> Q:
    free = [name for name, tool in rules.tools.items() if tool.effect != "spend"]
    return Q(tool__in=free, amount=None)


SWEEPER = Actor("sweeper")
TRAVELLER = Actor("traveller")
COMMAND = Actor("command")
