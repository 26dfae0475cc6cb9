"""What an application tells the runner about its agent."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from agent import yes_no
from agent.llm.prompts import Completion, Prompt, Proposal, Tool
from agent.mcp.servers import ToolServer
from approvals import policy
from approvals.models import Approval, Kind
from approvals.quotes import Json, Quote


class Unpriced(Exception):
    """The records say nothing of a call, not even what its subject is."""

    def __init__(self, concern: str = "", fault: str = "") -> None:
        self.concern, self.fault = concern, fault


@dataclass(frozen=True)
class Lookup:
    """A read that the runner makes by itself. The model sees it as an earlier call of a tool."""

    subject: str
    call: Proposal
    read: Callable[[], str]
    """Gives what the tool would answer, or raises a `Refusal`."""


@dataclass(frozen=True)
class Subjects:
    """How a conversation is tied to one subject."""

    argument: str
    """The tool argument that names it. The runner refuses any other subject there."""

    canonical: Callable[[str], str] = str.strip
    """One spelling for each subject."""

    check_exists: Callable[[str], None] = lambda subject: None
    """Raises `ObjectDoesNotExist` for a subject that the records lack."""

    lookup: str = ""
    """The tool whose first success, for a subject that the traveller named, ties it.

    With none, the first read of a named subject does, or else the first quote.
    """

    triage: str = ""
    """Instructions for the agent that finds out which subject is meant, and hands off."""

    briefing: Callable[[str], Sequence[Lookup]] = lambda subject: ()
    """The reads that the runner makes itself before it asks the model about a subject."""


CUT_SHORT = "We could get no further than that. If you asked for more, please ask again."


@dataclass(frozen=True)
class Ending:
    """What a run's reply is written from."""

    subject: str
    approvals: Sequence[Approval]
    """The latest revision of each call in the run that reached the gate, in order."""
    words: str
    """What the model said last, unless a call reached the gate. It is a claim, not a record."""
    failed: bool
    by_rules: bool = False
    """The words are the planner's, which writes them from records."""
    notes: Json = field(default_factory=dict)
    """Those of the run's last completion."""
    asks_person: bool = False
    unavailable: Sequence[tuple[str, str]] = ()
    """The tool and the reason, for each call that records ruled out before it got an approval."""
    cut_short: bool = False
    """It failed after a purchase, and more may have been asked for."""


@dataclass(frozen=True)
class Heard:
    """What is done about a message that came while requests wait."""

    words: str = ""
    call: Proposal | None = None
    """To make beside those that wait."""
    replaces: Sequence[Approval] = ()
    """The unconfirmed cards that the message asks for something else in place of."""
    person: bool = False
    asks_to_withdraw: bool = False
    """The words ask whether to withdraw, so a yes does."""
    is_understood: bool = True
    amends: bool = False
    """It may take back part of what was first asked for, so it is read again after the wait."""


@dataclass(frozen=True, eq=False)
class AgentSpec:
    name: str
    instructions: str
    servers: Sequence[ToolServer]
    tools: Sequence[str]
    """The tools of its role. It can call no other, whatever its servers offer."""

    quote: Callable[[str, Json, UUID | None], Quote]
    """Prices (tool, arguments, holder) from records, or raises `Unavailable` or `Unpriced`.

    `holder` is the approval whose own holds count as free.
    """

    receipt: Callable[[Ending], str]
    planner: Callable[[Prompt], Completion] | None
    subjects: Subjects

    checkpoints: Sequence[Kind] = ()
    """What it may put to a reviewer besides its calls: questions, plans."""

    once: Collection[str] = ()
    """Tools that use up their cause. A repeat that the records object to troubles no reviewer."""

    errors_change_nothing: Collection[str] = ()
    """Outside tools whose errors mean that nothing happened. Any other's error leaves a doubt."""

    choices: Callable[[Prompt], Sequence[Proposal]] = lambda prompt: ()
    """The calls that a model may pick from when its own answer could not be used."""

    owes_call: Callable[[Prompt, str], bool] = lambda prompt, words: False
    """Whether a model's words stand where a call was due. They are then never shown."""

    is_served: Callable[[Prompt], bool] = lambda prompt: False
    """Whether the calls so far are all that was asked for, so the model is not asked again."""

    topics: Callable[[str], Sequence[str]] = lambda text: ()
    """What a message is about, likeliest first."""

    vet: Callable[[Prompt, Completion], Completion] = lambda prompt, completion: completion
    """What is done with a model's answer: the answer itself, or the rules' correction of it."""

    forms: Sequence[Tool] = ()
    """Tools that only tell `vet` something. It must take their calls out."""

    listener: Callable[[str, str, Sequence[Approval]], Heard] | None = None
    """Hears (subject, text, what waits). Given no text, it only says what waits.

    Without one, a message is read once the wait is over.
    """

    calls_off: Callable[[str, str], bool] = lambda text, tool: yes_no.calls_off(text)
    """Whether a message plainly takes back a request for that tool."""

    @property
    def uses_allowances(self) -> bool:
        return all(server.uses_allowances for server in self.servers)

    def quoted(self, tool: str, exact: Json, holder: UUID | None, subject: str) -> Quote:
        """`quote`, or failing that one for `subject` that has no price."""
        try:
            return self.quote(tool, exact, holder)
        except Unpriced as why:
            return Quote(
                subject=subject,
                amount=None,
                currency=policy.of(self.name).limit.currency,
                concern=why.concern,
                evidence={"quote_error": why.fault[:1000]} if why.fault else {},
            )
