"""What a replay found."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum

from approvals.money import money
from approvals.replay.past import Request

EXAMPLES = 5


class Way(Enum):
    """Where a verdict sends a call."""

    THROUGH = "go through", "went through"
    ONE = "wait for a person", "waited for a person"
    TWO = "wait for two people", "waited for two people"
    DENIED = "be denied", "denied"

    def __init__(self, would: str, did: str) -> None:
        self.would, self.did = would, did


@dataclass
class Group:
    count: int = 0
    amounts: defaultdict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    requests: list[Request] = field(default_factory=list)
    """The first few, with the amount that the draft gives each."""

    def add(self, request: Request, *, keeps_all: bool = False) -> None:
        self.count += 1
        if request.amount is not None:
            self.amounts[request.currency] += request.amount
        if keeps_all or len(self.requests) < EXAMPLES:
            self.requests.append(request)

    @property
    def money(self) -> str:
        return " + ".join(money(amount, currency) for currency, amount in self.amounts.items())


@dataclass
class Report:
    requests: int = 0
    erased: int = 0
    """Left out, since what they asked is no longer known."""
    moves: defaultdict[tuple[Way, Way], Group] = field(default_factory=lambda: defaultdict(Group))
    """By the way that they went, and the other that they would go."""
    through: Group = field(default_factory=Group)
    """Those that did not go through, and would."""
    stopped: Group = field(default_factory=Group)
    """Those that went through, and would not."""
    rejected: Group = field(default_factory=Group)
    """All that a person rejected, and that would go through."""

    @property
    def changed(self) -> int:
        return sum(group.count for group in self.moves.values())

    @property
    def headings(self) -> list[tuple[str, Group]]:
        """Each move in words, the commonest first."""
        moves = sorted(self.moves.items(), key=lambda move: -move[1].count)
        return [(f"{was.did.capitalize()}, would {now.would}", its) for (was, now), its in moves]
