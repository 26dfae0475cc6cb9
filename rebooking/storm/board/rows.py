"""The board: a row for each disrupted flight, counted in passengers."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from approvals.desk.cards import total
from rebooking.storm.board.stages import CLEARED, Stage, Standing
from rebooking.travel.models import Flight


@dataclass
class Tally:
    standings: list[Standing] = field(default_factory=list)

    @cached_property
    def counts(self) -> dict[Stage, int]:
        counts = dict.fromkeys(Stage, 0)
        for one in self.standings:
            counts[one.stage] += one.passengers
        return counts

    @property
    def passengers(self) -> int:
        return sum(self.counts.values())

    @property
    def cleared(self) -> int:
        return sum(self.counts[stage] for stage in CLEARED)

    @property
    def stranded(self) -> int:
        return self.passengers - self.cleared

    @cached_property
    def costs(self) -> dict[str, Decimal]:
        """By currency. A refund of a fare that we were never given adds nothing."""
        costs: dict[str, Decimal] = defaultdict(Decimal)
        for (amount, currency), times in Counter(
            charge for one in self.standings for charge in one.charges
        ).items():
            costs[currency] += (amount or 0) * times
        return dict(sorted(costs.items()))

    @property
    def cost(self) -> str:
        return total((amount, currency) for currency, amount in self.costs.items())


@dataclass
class Row(Tally):
    @property
    def flight(self) -> Flight:
        return self.standings[0].flight


def by_flight(standings: Iterable[Standing]) -> list[Row]:
    """In the order that the flights were to leave."""
    rows: dict[str, Row] = defaultdict(Row)
    for one in standings:
        rows[one.flight.id].standings.append(one)
    return sorted(rows.values(), key=lambda row: (row.flight.scheduled_departs, row.flight.id))
