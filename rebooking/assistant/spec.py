"""The rebooking agent, as the runner sees it."""

from functools import cache

from django.db.models import QuerySet

from agent.llm.prompts import Proposal
from agent.mcp.servers import ToolServer
from agent.spec import AgentSpec, Lookup, Subjects
from approvals import statements
from rebooking.assistant import form, oversight, planner, reading, receipts, waiting
from rebooking.travel import AGENT, names, pricing, search, tools
from rebooking.travel.models import Booking

TRIAGE = """\
You answer an airline's stranded travellers. If the traveller has given a booking reference, call \
handoff_to_rebooking with it. Otherwise ask for it in one English sentence."""

INSTRUCTIONS = """\
You rebook an airline's stranded travellers. The airline pays, so never quote prices.
When the traveller asks for a flight or a hotel, call rebook or add_hotel at once, with an id from \
search_alternatives. For both, make both calls together. Do not ask them to confirm: the system \
does that.
For anything else, or if you are not sure which offer fits, call report_request. \
If they only ask a question or want to wait, book nothing. Never repeat a refused call.
Never say that something is booked: the system tells them. Answer in English, in two sentences \
at most."""


def briefing(ref: str) -> list[Lookup]:
    trip, booking = cache(lambda: tools.trip_of(ref)), {"booking_ref": ref}
    return [
        Lookup(ref, Proposal("lookup_booking", booking), lambda: tools.booking(trip())),
        Lookup(
            ref,
            Proposal("search_alternatives", booking),
            lambda: tools.alternatives(trip(), search.Wishes()),
        ),
    ]


def check_exists(ref: str) -> None:
    if not _bookings(ref):
        raise Booking.DoesNotExist


@statements.query
def _bookings(ref: str) -> QuerySet[Booking, tuple[str]]:
    return Booking.objects.filter(pk=ref).values_list("pk")


SPEC = AgentSpec(
    name=AGENT,
    instructions=INSTRUCTIONS,
    servers=[ToolServer(tools.server, uses_allowances=True)],
    tools=["lookup_booking", "search_alternatives", *reading.TOPIC_OF],
    once=["rebook"],
    quote=pricing.quote,
    receipt=receipts.receipt,
    planner=planner.plan,
    is_served=oversight.is_served,
    topics=lambda text: reading.read(text).topics,
    vet=oversight.vet,
    forms=[form.TOOL],
    choices=oversight.choices,
    owes_call=oversight.owes_call,
    listener=waiting.hear,
    calls_off=waiting.calls_off,
    subjects=Subjects(
        argument="booking_ref",
        canonical=names.reference,
        check_exists=check_exists,
        lookup="lookup_booking",
        triage=TRIAGE,
        briefing=briefing,
    ),
)
