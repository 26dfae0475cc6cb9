"""The rules whose requests reviewers nearly always approve. Those only cost waiting."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from approvals.desk.figures import percentile
from approvals.models import Approval, Kind, Outcome

DAYS = 30
LATEST = 2000
"""Only so many answers are read, so a busy desk costs no more."""
FEWEST = 10
SHARE = 0.95

RULES = {
    "over_limit": "over the limit",
    "over_total": "over the agent’s total",
    "two_people": "above the amount for two people",
    "threshold": "across a threshold",
    "always": "always reviewed",
    "unlisted": "not in the policy",
}
"""Those that a policy can loosen."""


@dataclass(frozen=True)
class NeedlessWait:
    agent: str
    tool: str
    rule: str
    approved: int
    answered: int
    median_wait: str

    @property
    def why(self) -> str:
        return RULES[self.rule]


def among(requests: QuerySet[Approval]) -> list[NeedlessWait]:
    """The most often asked first. An edit counts as a no, and silence counts as nothing."""
    answered = requests.filter(
        decided_at__gte=timezone.now() - timedelta(days=DAYS),
        kind=Kind.REVIEW,
        waiting_since__isnull=False,
    )
    # Asked for the answers by name, SQLite would read and sort every one of them.
    answered = answered.exclude(outcome__in=(Outcome.AUTO, Outcome.EXPIRED, Outcome.WITHDRAWN))
    rows = answered.order_by("-decided_at").values_list(
        "agent", "tool", "rule", "outcome", "waiting_since", "decided_at"
    )
    by_rule = defaultdict(list)
    for agent, tool, rule, outcome, since, until in rows[:LATEST]:
        if rule in RULES and since and until:
            by_rule[agent, tool, rule].append((outcome == Outcome.APPROVED, until - since))
    found = []
    for key, answers in by_rule.items():
        approved = sum(is_yes for is_yes, _ in answers)
        if len(answers) >= FEWEST and approved >= SHARE * len(answers):
            wait = percentile(sorted(wait.total_seconds() for _, wait in answers), 50)
            found.append(NeedlessWait(*key, approved, len(answers), wait))
    return sorted(found, key=lambda one: -one.answered)
