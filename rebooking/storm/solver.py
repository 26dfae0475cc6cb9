"""Seating many parties at once, as an integer program for HiGHS. It reads and writes no row.

The aims, in order: the most passengers of the highest priority, then of the next, and so on; then
the lowest total of delay and penalty. Groups that compete for no flight are solved apart.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import highspy
import numpy as np
from numpy.typing import NDArray

from rebooking.storm.options import Option

TOLERANCE = 0.005
"""The search ends once the storm's total is proven to be this near the best."""
TOLERANCE_FOR_A_ROUTE = 0.02
"""One set of competing groups may use the slack that others left, up to this."""
SMALL = 1000
"""A storm with no more variables than this gets the very best."""
SECONDS = 3.0
"""For one search. What it has by then is used, and shows in the gap."""
LARGEST_SEARCH = 5000
"""With more variables than this, a search finds nothing in that time."""
NEIGHBOURS = 40

Array = NDArray[Any]


class Group(NamedTuple):
    """Parties that differ in nothing that matters here."""

    priority: tuple[int, ...]
    size: int
    parties: int
    options: Sequence[Option]


class Seating(NamedTuple):
    taken: list[Counter[int]]
    """For each group, how many of its parties take each option, by its index."""
    gap: float
    """The share by which the passengers placed, or else the total, may miss the best."""


def delay_weights(groups: Sequence[Group]) -> dict[tuple[int, ...], float]:
    """The delay of the highest priority counts double, so that it also gets the earlier seats."""
    ranked = sorted({group.priority for group in groups})
    return {priority: 1 + at / max(len(ranked) - 1, 1) for at, priority in enumerate(ranked)}


def solve(
    groups: Sequence[Group], seats: Mapping[str, int], report: Callable[[float], object]
) -> Seating:
    """`report` is called often, with the share that is done. It may raise to stop the work."""
    taken: list[Counter[int]] = [Counter() for _ in groups]
    weights, done, programs = delay_weights(groups), 0, []
    is_small, spare = sum(len(group.options) for group in groups) <= SMALL, 0.0

    def slack(bound: float) -> float:
        most = min(TOLERANCE * bound + max(spare, 0), TOLERANCE_FOR_A_ROUTE * bound)
        return 1e-6 + (0 if is_small else most)

    for members in sorted(_competing(groups), key=len, reverse=True):
        between = partial(report, done / len(groups))
        program = _Program([groups[at] for at in members], seats, weights, between)
        program.solve(slack)
        for group, option, parties in program.taken():
            taken[members[group]][option] = parties
        done += len(members)
        spare += (1 + TOLERANCE) * program.least_total - program.total
        programs.append((program.placed, program.most_placed, program.total, program.least_total))
    placed, most, total, least = map(sum, zip(*programs, (0, 0, 0, 0), strict=True))
    return Seating(
        taken, max(1 - placed / most if most else 0, 1 - least / total if total else 0, 0)
    )


def _competing(groups: Sequence[Group]) -> list[list[int]]:
    """The groups' indexes, in sets that share no flight with each other."""
    sharing = defaultdict(list)
    for at, group in enumerate(groups):
        if group.options:
            sharing[id(group.options)].append(at)
    sets: list[tuple[set[str], list[int]]] = []
    for members in sharing.values():
        flights = {flight for option in groups[members[0]].options for flight in option.flights}
        for other in [other for other in sets if not other[0].isdisjoint(flights)]:
            sets.remove(other)
            flights, members = flights | other[0], other[1] + members
        sets.append((flights, members))
    return [members for _, members in sets]


class _Program:
    """A variable for each group and option: how many of its parties take that.

    The rows limit each group to its parties and each flight to its seats, and keep as many
    passengers of each priority as have been placed.
    """

    def __init__(
        self,
        groups: Sequence[Group],
        seats: Mapping[str, int],
        weights: Mapping[tuple[int, ...], float],
        between_searches: Callable[[], object],
    ) -> None:
        self.between_searches = between_searches
        lists = {id(group.options): group.options for group in groups}
        flights = sorted({f for options in lists.values() for one in options for f in one.flights})
        flight_row = {flight: row for row, flight in enumerate(flights, len(groups))}
        priorities = sorted({group.priority for group in groups}, reverse=True)
        self.priority_rows = {
            p: row for row, p in enumerate(priorities, len(groups) + len(flights))
        }
        tables = {
            key: np.array(
                [(flight_row[o.flights[0]], flight_row[o.flights[-1]], *o[1:]) for o in options]
            )
            for key, options in lists.items()
        }
        first, last, delay, penalty = np.concatenate([tables[id(g.options)] for g in groups]).T
        counts = [len(group.options) for group in groups]
        self.starts = np.cumsum([0, *counts])
        self.group = np.repeat(np.arange(len(groups)), counts)
        self.size = np.repeat([group.size for group in groups], counts)
        self.priority = np.repeat([self.priority_rows[group.priority] for group in groups], counts)
        weight = np.repeat([weights[group.priority] for group in groups], counts)
        self.cost = self.size * (weight * delay + penalty)

        # Each variable is in four rows. A direct flight counts for nothing in the third.
        self.rows = np.stack([self.group, first, last, self.priority], 1).astype(np.int32)
        self.uses = np.stack([self.size**0, self.size, self.size * (first != last), self.size], 1)
        limits = [*(group.parties for group in groups), *(max(seats[f], 0) for f in flights)]
        self.upper = np.array([*limits, *[math.inf] * len(priorities)], float)
        self.lower = np.zeros(len(self.upper))
        self.most = (self.upper[self.rows[:, :3]] // np.maximum(self.uses[:, :3], 1)).min(1)

        self.best = np.zeros(len(self.cost))
        self.relaxed = self._model(np.arange(len(self.cost)), self.cost, self.best, whole=False)
        self.most_placed, self.least_total = 0, 0.0

    @property
    def placed(self) -> int:
        return int(self.size @ self.best)

    @property
    def total(self) -> float:
        return float(self.cost @ self.best)

    def taken(self) -> Iterator[tuple[int, int, int]]:
        for at in np.flatnonzero(self.best):
            yield int(self.group[at]), int(at - self.starts[self.group[at]]), int(self.best[at])

    def solve(self, slack: Callable[[float], float]) -> None:
        """`slack` says how far above a bound the total may stay."""
        # Less than a quarter of a passenger in all, which steers the placing to cheap seats.
        dearest = np.maximum.reduceat(self.cost, self.starts[:-1])
        nudge = self.cost / (4 * (dearest @ self.upper[: len(dearest)]) + 1)
        for row in self.priority_rows.values():
            self.between_searches()
            passengers = self.size * (self.priority == row)
            if self._seat_greedily(row):
                self.most_placed += int(passengers @ self.best)
            else:  # Passengers are whole, so this near the bound there is no room for one more.
                bound = self._minimise(nudge - passengers, lambda _: 0.74)
                self.most_placed += math.floor(0.25 - bound)
            self.lower[row] = passengers @ self.best
            self.relaxed.changeRowBounds(row, self.lower[row], math.inf)
        self.least_total = self._minimise(self.cost, slack)

    def _seat_greedily(self, priority_row: int) -> bool:
        """A first answer for this priority, large parties first. True if it seats them all."""
        self.best[self.priority >= priority_row] = 0
        used = np.bincount(self.rows.flat, (self.uses * self.best[:, None]).flat, len(self.upper))
        left = self.upper - used
        firsts = self.starts[:-1]
        members = np.flatnonzero(self.priority[firsts] == priority_row)
        for group in members[np.argsort(-self.size[firsts[members]], kind="stable")]:
            own = np.arange(self.starts[group], self.starts[group + 1])
            while left[group]:
                fit = left[self.rows[own, 1:3]].min(1) // self.size[own]
                if not fit.any():
                    break
                at = np.where(fit > 0, self.cost[own], math.inf).argmin()
                self.best[own[at]] = parties = min(fit[at], left[group])
                np.subtract.at(left, self.rows[own[at]], self.uses[own[at]] * parties)
        return not left[members].any()

    def _minimise(self, cost: Array, slack: Callable[[float], float]) -> float:
        """Improve `best` until it is within `slack` of a bound. Returns that bound.

        The relaxation, in which parties may split, gives the bound and says where to look. Ever
        larger searches follow, and the last is over everything that could still help.
        """
        self.relaxed.changeColsCost(len(cost), np.arange(len(cost), dtype=np.int32), cost)
        self.relaxed.run()
        bound, solution = self.relaxed.getObjectiveValue(), self.relaxed.getSolution()
        split, extra_cost = np.array(solution.col_value), np.array(solution.col_dual)

        allowed = slack(bound)
        promising = (split > 1e-6) | self._lowest_of_each_group(extra_cost, 4)
        whole = np.floor(split + 1e-6)
        for kept in (whole, whole * (self.size > 1), np.minimum(whole, self.best), whole * 0):
            if cost @ self.best - bound > allowed:
                self._search(promising, cost, kept, allowed / 2)
        if (excess := cost @ self.best - bound) <= allowed:
            return bound
        if (useful := extra_cost <= excess).sum() <= LARGEST_SEARCH:
            return max(bound, self._search(useful, cost, whole * 0, allowed))
        # Too large to search whole, so a few neighbouring groups at a time are seated afresh.
        promising |= self._lowest_of_each_group(extra_cost, 20)
        for first in range(0, len(self.starts), NEIGHBOURS // 2):
            if cost @ self.best - bound > allowed:
                is_free = (first <= self.group) & (self.group < first + NEIGHBOURS)
                self._search(promising & is_free, cost, self.best * ~is_free, allowed / 50)
        return bound

    def _lowest_of_each_group(self, values: Array, count: int) -> Array:
        order = np.lexsort((self.cost, values.round(6), self.group))
        chosen = np.zeros(len(values), bool)
        chosen[order] = np.arange(len(values)) - self.starts[self.group] < count
        return chosen

    def _search(self, among: Array, cost: Array, kept: Array, slack: float) -> float:
        """For a better answer in whole parties, with at least `kept`. Returns its own bound."""
        self.between_searches()
        can_start = bool((self.best >= kept).all())
        columns = np.flatnonzero(among | (self.best > 0) & can_start)
        highs = self._model(columns, cost, kept, whole=True)
        highs.setOptionValue("mip_abs_gap", slack)
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.setOptionValue("time_limit", SECONDS)
        if can_start:
            highs.setSolution(
                len(columns), np.arange(len(columns), dtype=np.int32), self.best[columns]
            )
        highs.run()
        if highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
            found = np.zeros(len(cost))
            found[columns] = np.round(highs.getSolution().col_value)
            if cost @ found < cost @ self.best:
                self.best = found
        return highs.getInfo().mip_dual_bound

    def _model(self, columns: Array, cost: Array, least: Array, *, whole: bool) -> highspy.Highs:
        uses = self.uses[columns]
        highs = highspy.Highs()  # type: ignore[no-untyped-call]
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", 1)  # The other cores serve pages.
        highs.passModel(
            len(columns),
            len(self.upper),
            int(np.count_nonzero(uses)),
            int(highspy.MatrixFormat.kColwise),
            int(highspy.ObjSense.kMinimize),
            0.0,
            cost[columns],
            least[columns],
            self.most[columns],
            self.lower,
            self.upper,
            np.cumsum([0, *np.count_nonzero(uses, 1)], dtype=np.int32),
            self.rows[columns][uses > 0],
            uses[uses > 0],
            np.full(len(columns), whole, np.int32),
        )
        return highs
