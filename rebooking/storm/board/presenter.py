"""What the storm adds to the desk: a plan as a request, and who leads the list of cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, Sum

from approvals import presenters
from approvals.desk.charts import Chart, Series
from approvals.models import Approval, Case
from approvals.money import money
from approvals.presenters import Action, CaseLabel, Label, Link, Panel
from rebooking.storm import TOOL
from rebooking.storm.figures import DELAY_HOURS, Figures
from rebooking.storm.models import Line, Plan
from rebooking.travel import AGENT
from rebooking.travel.desk.presenter import SITE, TravelPresenter
from rebooking.travel.models import Booking

PAGES = [Link("Board", "storm:board", "cloud"), Link("Bookings", "storm:bookings", "search")]


def register() -> None:
    site = replace(SITE, pages=[*SITE.pages, *PAGES], empty_queue="storm/empty_queue.html")
    presenters.register(StormPresenter(), AGENT, site)


class StormPresenter(TravelPresenter):
    def action(self, tool: str) -> Action:
        if tool != TOOL:
            return super().action(tool)
        return Action("Plan", "go ahead", "cloud", "Carried out")

    def label(self, approval: Approval) -> Label:
        if approval.tool != TOOL:
            return super().label(approval)
        people = f"{approval.facts.get('passengers', 0):,} passengers"
        left = f"{approval.facts.get('unplaced', 0):,} left out"
        is_offer = approval.arguments.get("mode") == Plan.Mode.OFFER
        return Label(
            who="Recovery plan",
            about=people,
            about_in_full=f"{people} · {left}",
            what="to offer seats" if is_offer else "to rebook",
            shows_arguments=False,
        )

    def evidence(self, approval: Approval) -> Panel | None:
        if approval.tool != TOOL:
            return super().evidence(approval)
        if not (plan := Plan.objects.filter(approval=approval).first()):
            return None
        summary = Summary(plan)
        return Panel("storm/evidence.html", {"plan": plan, "summary": summary}, summary.seen)

    def first_cases(self) -> Q:
        with_needs = Booking.objects.filter(pk=OuterRef("subject")).exclude(needs="")
        return Q(Exists(with_needs), agent=AGENT)

    def case_labels(self, cases: Sequence[Case]) -> list[CaseLabel]:
        theirs = Booking.objects.filter(pk__in=[case.subject for case in cases])
        needs = dict(theirs.values_list("pk", "needs"))
        labels = zip(cases, super().case_labels(cases), strict=True)
        return [label._replace(flag=needs.get(case.subject, "")) for case, label in labels]


class Measure(NamedTuple):
    name: str
    plan: str
    first_come: str


@dataclass
class Summary:
    """A solved plan, in the figures by which it is judged."""

    plan: Plan

    @cached_property
    def left_out(self) -> list[tuple[str, int]]:
        lines = self.plan.lines.filter(state=Line.State.LEFT_OUT)
        counts = lines.values_list("why").annotate(people=Sum("passengers")).order_by("-people")
        return [(Line.Why(why).label, people) for why, people in counts]

    @cached_property
    def comparison(self) -> list[Measure]:
        ours, theirs = self.plan.figures, self.plan.first_come
        if not (ours and theirs):
            return []
        plan, first_come = self._measures(ours), self._measures(theirs)
        return [Measure(name, plan[name], first_come[name]) for name in plan]

    @property
    def delays(self) -> Chart | None:
        if not (figures := self.plan.figures):
            return None
        labels = [*(f"≤{hours}h" for hours in DELAY_HOURS), "More"]
        return Chart(labels, [Series("Passengers", "info", list(map(Decimal, figures.delays)))])

    @property
    def seen(self) -> dict[str, list[str]]:
        return {
            "The plan, and first come, first served": [
                f"{name}: {ours}, against {theirs}" for name, ours, theirs in self.comparison
            ],
            "Passengers left out": [f"{why}: {people}" for why, people in self.left_out],
        }

    def _measures(self, figures: Figures) -> dict[str, str]:
        found = {"Seated": f"{figures.placed:,}", "Left out": f"{figures.unplaced:,}"}
        if figures.priority_placed or figures.priority_unplaced:
            found["Left out, with priority"] = f"{figures.priority_unplaced:,}"
        return found | {
            "Mean delay": f"{figures.mean_delay_hours:.1f} h",
            "Change airport": f"{figures.airport_changes:,}",
            "Cost": money(figures.amount, self.plan.currency),
        }
