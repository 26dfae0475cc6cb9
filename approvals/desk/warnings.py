"""What a reviewer must know before approving. Rows, the request page and totals all ask here."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from approvals import presenters
from approvals.models import Approval
from approvals.presenters import About, RequestWarning

HEADINGS = {
    About.WRITTEN: "Has written since",
    About.GONE: "No longer available",
    About.CHANGED: "Price or details changed",
    About.TOOL_CHANGED: "The tool has changed",
    About.WRONG_PRICE: "The agent gave a wrong price",
    About.FIRST_OF_TWO: "Needs a second person",
    About.SECOND_OF_TWO: "Yours is the second approval",
}
INSTEAD = {
    About.FIRST_OF_TWO: "now needs a second person",
    About.GONE: "can no longer be had, so nothing is bought",
    About.CHANGED: "has changed, so nothing is bought and it comes back as a new request",
}
"""What becomes of an approved request that has this warning, instead of being bought."""


def of(approvals: Collection[Approval]) -> dict[Approval, list[RequestWarning]]:
    """The warnings of each, the gravest first. One that is not under review has none."""
    waiting = list(filter(presenters.is_under_review, approvals))
    found: dict[Approval, list[RequestWarning]] = {one: [] for one in approvals}
    for presenter, its in presenters.grouped(waiting).items():
        for approval, warning in presenter.warnings(its):
            found[approval].append(warning)
    gravest_first = list(About)
    for one in waiting:
        found[one] += _two_people(one)
        found[one].sort(key=lambda warning: gravest_first.index(warning.about))
    return found


def has(warnings: Iterable[RequestWarning], about: About) -> bool:
    return any(warning.about == about for warning in warnings)


def instead_of_buying(warnings: Sequence[RequestWarning]) -> str:
    """Empty if approving buys it."""
    return next((words for about, words in INSTEAD.items() if has(warnings, about)), "")


def tally(warnings: Iterable[Sequence[RequestWarning]]) -> list[tuple[str, int]]:
    """For a total: how many requests have each kind of warning."""
    counts = Counter(warning.about for found in warnings for warning in found)
    return [(HEADINGS[about], counts[about]) for about in About if counts[about]]


def _two_people(approval: Approval) -> Iterator[RequestWarning]:
    if approval.first_approved_by_id:
        yield RequestWarning(
            About.SECOND_OF_TWO, "It has the first of two approvals, so the next is final."
        )
    elif approval.needs_two:
        yield RequestWarning(About.FIRST_OF_TWO, "It needs two people. The first buys nothing.")
