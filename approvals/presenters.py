"""How an agent's requests and cases look at the desk.

The desk knows no agent. It asks each agent's presenter, and the default one shows a request as
it was stored. To do better, subclass it and call `register` in your app's `ready`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q

from approvals.actors import Actor
from approvals.errors import Conflict, Invalid
from approvals.models import Approval, Case, Kind
from approvals.quotes import Json

MESSAGE_LENGTH = 4000
LATEST = 100
"""The most lines that a transcript, a timeline or a list of earlier requests shows."""


class Link(NamedTuple):
    words: str
    url_name: str
    icon: str


class PublicPage(NamedTuple):
    """A page for people who are not staff. The sign-in and error pages link to it."""

    url: str
    name: str
    question: str
    invitation: str


@dataclass(frozen=True)
class Site:
    """The words and links that belong to the whole desk, and not to one request."""

    name: str = "Approvals"
    icon: str = "shield"
    favicon: str = "approvals/favicon.svg"
    stylesheet: str = ""
    asker: str = "user"
    """Who agents act for, on a page about several agents."""
    request_search: str = "Subject"
    case_search: str = "Subject"
    case_heading: str = "For"
    due_heading: str = "Due"
    case_causes: str = "A rejection, an expiry, a failed run or a request for help"
    public_page: PublicPage | None = None
    pages: Sequence[Link] = ()
    """Added to the desk's navigation. A page belongs to the one that its `section` names."""
    empty_queue: str = "approvals/desk/parts.html#nothing_waiting"
    """The template that stands in for the rows of an empty queue."""
    downloads: Sequence[Link] = ()


@dataclass(frozen=True)
class Action:
    """A tool, in words."""

    noun: str
    verb: str
    """As in "Approve and send"."""
    icon: str = "tool"
    done: str = ""
    """Such as "Sent". Left empty, this and `gone` are worded as in `outcomes.TABLE`."""
    gone: str = ""
    """As in "Approved, but the stock had gone"."""


class Label(NamedTuple):
    """What a row or a heading says of a request."""

    who: str
    about: str
    """Under the name, in a row."""
    about_in_full: str
    """Under the name, on its own page."""
    what: str = ""
    """Follows the action's noun, to make the title."""
    place: str = ""
    """Leads the row's action, if given."""
    shows_arguments: bool = True


class Definition(NamedTuple):
    """What a tool's server says of it."""

    title: str
    description: str
    schema: Mapping[str, Any]
    """The JSON Schema of its arguments."""


class CaseLabel(NamedTuple):
    who: str
    about: str = ""
    due: str = ""
    due_detail: str = ""
    flag: str = ""
    """Why it leads the list."""


class NewCase(NamedTuple):
    """What a new case stores about its subject, to sort and search by."""

    needed_by: datetime | None = None
    place: str = ""
    search_words: str = ""


class Panel(NamedTuple):
    """A template that a page includes. It gets the page's context, and its own as `own`."""

    template: str
    context: Mapping[str, Any]
    seen: Mapping[str, list[str]] = {}
    """What it shows, as sentences under headings. The audit log keeps them with the decision."""


class CasePage(NamedTuple):
    who: str
    about: str
    above: Sequence[Panel] = ()
    """Panels before the conversation."""
    below: Sequence[Panel] = ()
    can_write: bool = False
    closed_by_itself: str = "Automatically"


class Line(NamedTuple):
    """One turn of a transcript."""

    speaker: str
    """`asker`, `agent`, `staff` or `system`."""
    label: str
    text: str
    at: datetime
    run_id: UUID | None = None
    calls: Sequence[Any] = ()
    """Each has `pk` (an approval's `call_id`), `tool`, `arguments`, `status` and `result`."""


class About(StrEnum):
    """The kinds of warning, the gravest first."""

    WRITTEN = "written"
    GONE = "gone"
    CHANGED = "changed"
    TOOL_CHANGED = "tool_changed"
    WRONG_PRICE = "wrong_price"
    FIRST_OF_TWO = "first_of_two"
    SECOND_OF_TWO = "second_of_two"


@dataclass(frozen=True)
class RequestWarning:
    about: About
    words: str
    version: str = ""
    """Differs whenever there is something new to read, such as another message or price."""

    @property
    def key(self) -> str:
        return f"{self.about}:{self.version}"


class Presenter:
    asker = "user"
    """Who the agent acts for."""
    by_hand = "Ordered by hand"
    """Of a request that a reviewer made from a case."""
    events: Mapping[str, str] = {}
    """Its own words for audit actions, in a timeline."""

    def limit_unit(self, per: str | None) -> str:
        """Ends "Up to $300 for each". `per` is the fact that multiplies the limit, if any."""
        return f"of its {per}" if per else "subject"

    def action(self, tool: str) -> Action:
        return Action(tool, f"run {tool}")

    def label(self, approval: Approval) -> Label:
        """Called for every row, so it must make no query."""
        asked_by = f"Asked by the {approval.agent} agent"
        return Label(approval.subject, approval.agent, asked_by, approval.offer_id)

    def search_term(self, word: str) -> str:
        """A typed word, as it is spelt in `evidence["search"]` and in a case's search words."""
        return word

    def warnings(
        self, approvals: Collection[Approval]
    ) -> Iterable[tuple[Approval, RequestWarning]]:
        """For a page of waiting requests, in a number of queries that does not grow with it."""
        return ()

    def notices(self, approval: Approval) -> Sequence[Panel]:
        """Panels that go above the evidence."""
        return ()

    def evidence(self, approval: Approval) -> Panel | None:
        """With none, the page lists the arguments, facts and evidence of the quote."""
        return None

    def definition(self, approval: Approval) -> Definition | None:
        """Gives the listed arguments their titles and defaults, and the edit form its fields."""
        return None

    def has_edit_form(self, approval: Approval) -> bool:
        """Whether the desk offers its own form, whose arguments go to `edit`."""
        return False

    def transcript(self, approval: Approval) -> list[Line]:
        return []

    def edited_arguments(self, approval: Approval, form: Mapping[str, Any]) -> Json | None:
        """The new arguments, if a button of the evidence panel sent this form."""
        return None

    def edit(
        self,
        approval: Approval,
        arguments: Json,
        actor: Actor,
        note: str = "",
        seen: Json | None = None,
    ) -> Approval:
        """Check and price new arguments, and give the request that replaces this one."""
        actor.check_may_decide(approval)
        raise Conflict("This request cannot be edited. Reject it with a note that says what to do.")

    def new_case(self, subject: str) -> NewCase:
        return NewCase()

    def last_heard(self, case: Case) -> int:
        """A number that grows whenever the person that the case is about writes."""
        return 0

    def staff_spoke_last(self, case: Case) -> bool:
        return False

    def first_cases(self) -> Q:
        """The open cases that lead the list."""
        return Q(pk__in=[])

    def case_labels(self, cases: Sequence[Case]) -> list[CaseLabel]:
        """One for each row of a page of cases."""
        return [CaseLabel(case.subject or "No subject given", case.agent) for case in cases]

    def case_page(self, case: Case, query: Mapping[str, Any]) -> CasePage:
        """`query` is the page's query string. Raises `Invalid` if that makes no sense."""
        return CasePage(case.subject or "No subject given", f"From the {case.agent} agent")

    def case_transcript(self, case: Case) -> list[Line]:
        return []

    def write(self, case: Case, text: str, *, actor: Actor, key: str, version: str | None) -> None:
        """Send a reviewer's words to whoever the case is about."""
        raise Invalid("There is nobody to write to from this case.")


_by_agent: dict[str | None, Presenter] = {None: Presenter()}
_sites = [Site()]


def register(presenter: Presenter, agent: str | None = None, site: Site | None = None) -> None:
    """With no `agent`, it serves every agent that has no presenter of its own."""
    _by_agent[agent] = presenter
    if site:
        _sites.append(site)


def of(agent: str) -> Presenter:
    return _by_agent.get(agent) or _by_agent[None]


def grouped[Row: (Approval, Case)](rows: Iterable[Row]) -> dict[Presenter, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[of(row.agent)].append(row)
    return groups


def every() -> Iterable[Presenter]:
    return _by_agent.values()


def site() -> Site:
    return _sites[-1]


def is_under_review(approval: Approval) -> bool:
    """A request for consent is pending too, but it waits for whoever asked the agent."""
    return approval.is_pending and not approval.is_overdue and approval.kind != Kind.CONSENT
