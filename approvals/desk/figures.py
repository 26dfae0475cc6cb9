"""The numbers behind the insights page, for what was decided in a recent span of time."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Case, Count, FloatField, Func, Q, QuerySet, Sum, Value, When
from django.utils import timezone

from approvals import policy
from approvals.desk.cards import total
from approvals.desk.charts import Chart, Series
from approvals.models import Approval, Kind, Outcome, Use
from approvals.people.users import USERNAME, User


class Span(NamedTuple):
    label: str
    steps: int
    size: int
    unit: str

    @property
    def step(self) -> timedelta:
        return timedelta(**{{"min": "minutes", "h": "hours", "d": "days"}[self.unit]: self.size})

    @property
    def labels(self) -> list[str]:
        return [f"{ago * self.size} {self.unit} ago" for ago in range(self.steps, 0, -1)]


SPANS = {
    "hour": Span("Last hour", 20, 3, "min"),
    "day": Span("24 hours", 24, 1, "h"),
    "week": Span("7 days", 28, 6, "h"),
    "month": Span("30 days", 30, 1, "d"),
}
OUTCOMES = {
    Outcome.AUTO: ("Automatic", "info"),
    Outcome.APPROVED: ("Approved", "success"),
    Outcome.REJECTED: ("Rejected", "error"),
    Outcome.EXPIRED: ("Expired", "warning"),
}
WAITS = {30: "30 s", 60: "1 min", 120: "2 min", 300: "5 min", 600: "10 min"}
ANSWERED = (Outcome.APPROVED, Outcome.REJECTED, Outcome.MODIFIED)


Answer = tuple[float | None, str, int | None, int | None]
"""Its wait, its outcome, who gave it, and who gave the first of two approvals."""


class Seconds(Func):
    """A moment as a number. On SQLite, Django would subtract two moments in Python."""

    template = "date_part('epoch', %(expressions)s)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "((julianday(%(expressions)s) - 2440587.5) * 86400)"
        return self.as_sql(compiler, connection, template=template, **context)


class Load(NamedTuple):
    name: str
    approved: int
    rejected: int
    swapped: int
    total: int


@dataclass(frozen=True)
class Figures:
    decided: int
    unaided: int
    expired: int
    spend: str
    currency: str
    median_wait: str
    slow_wait: str
    outcomes: Chart
    spending: Chart
    waits: Chart
    loads: list[Load]


def gather(approvals: QuerySet[Approval], span: Span, agent: str = "") -> Figures:
    """Spending is charted in the currency of `agent`, or else in the policy file's."""
    start = timezone.now() - span.steps * span.step
    # A consent that lapsed never reached the desk.
    recent = approvals.filter(decided_at__gte=start).exclude(kind=Kind.CONSENT)
    # What a reviewer orders by hand is their approval, even within the limit.
    by_hand = When(outcome=Outcome.AUTO, decided_by__isnull=False, then=Value(Outcome.APPROVED))
    recent = recent.annotate(outcome_is=Case(by_hand, default="outcome"))
    ends = [When(decided_at__lt=start + n * span.step, then=n - 1) for n in range(1, span.steps)]
    groups = (
        recent.filter(outcome_is__in=OUTCOMES)
        .values_list(Case(*ends, default=span.steps - 1), "outcome_is", "currency")
        .annotate(Count("pk"), spent=Sum("charged", filter=Q(use=Use.DONE)))
    )

    currency = (policy.of(agent) if agent else policy.current()).limit.currency
    counts = {outcome: [Decimal(0)] * span.steps for outcome in map(str, OUTCOMES)}
    spends = {outcome: [Decimal(0)] * span.steps for outcome in map(str, list(OUTCOMES)[:2])}
    for step, outcome, unit, number, spent in groups:
        counts[outcome][step] += number
        if spent and unit == currency:
            spends[outcome][step] += spent

    wait = Seconds("decided_at") - Seconds("waiting_since")
    answered = recent.filter(outcome_is__in=ANSWERED)
    answers = list(answered.values_list(wait, "outcome_is", "decided_by", "first_approved_by"))
    waits = sorted(round(seconds, 3) for seconds, *_ in answers if seconds is not None)
    return Figures(
        decided=int(sum(map(sum, counts.values()))),
        unaided=int(sum(counts[Outcome.AUTO])),
        expired=int(sum(counts[Outcome.EXPIRED])),
        spend=total((spent, unit) for _, _, unit, _, spent in groups if spent),
        currency=currency,
        median_wait=percentile(waits, 50),
        slow_wait=percentile(waits, 90),
        outcomes=Chart(span.labels, _by_outcome(counts)),
        spending=Chart(span.labels, _by_outcome(spends), currency),
        waits=_histogram(waits),
        loads=_loads(answers),
    )


def _by_outcome(values: dict[str, list[Decimal]]) -> list[Series]:
    return [Series(*OUTCOMES[Outcome(outcome)], steps) for outcome, steps in values.items()]


def percentile(waits: list[float], percent: int) -> str:
    """By nearest rank."""
    if not waits:
        return ""
    minutes, seconds = divmod(round(waits[-(-len(waits) * percent // 100) - 1]), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def _histogram(waits: list[float]) -> Chart:
    edges, labels = list(WAITS), [*WAITS.values(), "Longer"]
    counts = Counter(bisect_right(edges, wait) for wait in waits)
    return Chart(
        labels, [Series("Answers", "info", [Decimal(counts[n]) for n in range(len(labels))])]
    )


def _loads(answers: list[Answer]) -> list[Load]:
    """The first of two approvals is work too."""
    work = Counter((last, outcome) for _, outcome, last, _ in answers)
    work.update((first, Outcome.APPROVED) for *_, first in answers if first)
    people = User.objects.filter(pk__in={0, *(pk for pk, _ in work if pk)}).order_by(USERNAME)
    loads = []
    for pk, name in people.values_list("pk", USERNAME):
        approved, rejected, swapped = (work[pk, outcome] for outcome in ANSWERED)
        loads.append(Load(name, approved, rejected, swapped, approved + rejected + swapped))
    return sorted(loads, key=lambda load: -load.total)
