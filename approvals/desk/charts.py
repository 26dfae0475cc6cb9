"""Stacked columns, laid out in percentages so that the SVG fits any width."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from approvals.money import money


class Series(NamedTuple):
    name: str
    tone: str
    values: list[Decimal]


class Bar(NamedTuple):
    x: str
    y: str
    width: str
    height: str
    tone: str
    title: str


@dataclass(frozen=True)
class Chart:
    labels: list[str]
    series: list[Series]
    currency: str = ""

    @cached_property
    def columns(self) -> list[tuple[Decimal, ...]]:
        return list(zip(*(series.values for series in self.series), strict=True))

    @cached_property
    def top(self) -> Decimal:
        """A round number above the tallest column, whose half is whole too."""
        tallest = max(*map(sum, self.columns), Decimal(2))
        unit = Decimal(10) ** Decimal(tallest).adjusted()
        return next(unit * times for times in (1, 2, 4, 6, 8, 10) if unit * times >= tallest)

    @property
    def is_empty(self) -> bool:
        return not any(map(any, self.columns))

    @property
    def ticks(self) -> list[str]:
        return [self._words(value) for value in (self.top, self.top / 2, Decimal(0))]

    @property
    def legend(self) -> list[tuple[Series, str]]:
        return [(series, self._words(sum(series.values, Decimal(0)))) for series in self.series]

    @property
    def table(self) -> list[tuple[str, list[str]]]:
        rows = zip(self.labels, self.columns, strict=True)
        return [(label, list(map(self._words, column))) for label, column in rows if any(column)]

    def bars(self) -> Iterator[Bar]:
        slot = Decimal(100) / len(self.columns)
        for index, column in enumerate(self.columns):
            y = Decimal(100)
            for series, value in zip(self.series, column, strict=True):
                if height := value / self.top * 100:
                    y -= height
                    box = (slot * index + slot / 6, y, slot * 2 / 3, height)
                    left, top, width, length = (f"{side:.2f}%" for side in box)
                    title = f"{self.labels[index]}, {series.name.lower()}: {self._words(value)}"
                    yield Bar(left, top, width, length, series.tone, title)

    def _words(self, value: Decimal) -> str:
        return money(value, self.currency) if self.currency else f"{value:,.0f}"
