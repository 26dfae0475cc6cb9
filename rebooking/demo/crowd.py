"""The demo's other travellers, who keep its desk busy. Their requests are real runs."""

import time
from contextlib import suppress
from typing import NamedTuple

from django.db import connection

from agent import runs
from agent.cases import ask_for_person
from agent.llm.prompts import Proposal
from agent.models import Conversation, Run, State
from approvals import decisions
from approvals.actors import Actor
from approvals.errors import Refusal
from approvals.models import Approval, Member, Outcome
from approvals.quotes import Json
from rebooking.demo import records
from rebooking.travel import AGENT
from rebooking.travel.models import Booking

# None of these airports shares a city with the three routes that the demo's own bookings are on.
ROUTES: records.Routes = {
    ("MAN-LIS", 175): [
        ("FL-510", "06:50", 130),
        ("FL-511", "09:35", 210),
        ("FL-512", "17:10", 145),
    ],
    ("MAN-DXB", 420): [
        ("FL-520", "09:05", 480),
        ("FL-521", "13:50", 865),
        ("FL-522", "20:25", 590),
    ],
    ("EDI-FCO", 185): [
        ("FL-530", "07:30", 120),
        ("FL-531", "11:15", 185),
        ("FL-532", "18:40", 135),
    ],
    ("DUB-BOS", 430): [
        ("FL-540", "10:20", 410),
        ("FL-541", "12:45", 745),
        ("FL-542", "16:30", 495),
    ],
    ("GLA-YYZ", 455): [
        ("FL-550", "08:40", 450),
        ("FL-551", "14:05", 680),
        ("FL-552", "19:55", 530),
    ],
}
HOTELS = [
    ("HTL-MAN", "Ringway House", 135),
    ("HTL-DUB", "The Collinstown", 165),
    ("HTL-EDI", "Turnhouse Inn", 125),
    ("HTL-GLA", "Abbotsinch Court", 115),
]


class Traveller(NamedTuple):
    name: str
    party: int
    flight: str
    wants: str
    says: str
    then: str = ""
    """What happens once their request has reached the gate."""


TRAVELLERS = [
    Traveller("Priya Raman", 1, "FL-520", "FL-521", "The earliest, please. I have a wedding."),
    Traveller("Tomás Ferreira", 2, "FL-510", "FL-511", "We would like the morning flight."),
    Traveller("Hannah Brandt", 1, "FL-530", "FL-531", "The 11:15 suits me."),
    Traveller("Callum Reid", 1, "FL-550", "FL-551", "Can I go at two?", "reviewer rejects"),
    Traveller("Niamh Doyle", 3, "FL-540", "FL-542", "Three of us, together if you can."),
    Traveller("Yusuf Demir", 1, "FL-520", "FL-522", "The evening is fine.", "reviewer approves"),
    Traveller("Giulia Conti", 2, "FL-530", "FL-532", "The evening one, please."),
    Traveller("Mei Tanaka", 1, "FL-540", "FL-541", "I must be in Boston by the afternoon."),
    Traveller("Omar Haddad", 4, "FL-520", "HTL-MAN", "We need two nights with the children."),
    Traveller("Sofia Almeida", 1, "FL-510", "FL-512", "Any later flight will do."),
    Traveller("Ewan Fraser", 2, "FL-550", "FL-552", "Put us on the last.", "supervisor approves"),
    Traveller("Amara Nwosu", 1, "FL-550", "FL-551", "The 14:05, if there is a seat."),
    Traveller("Lucas Meyer", 3, "FL-530", "FL-531", "The first one that takes all three."),
    Traveller("Aoife Byrne", 1, "FL-540", "HTL-DUB", "A room, and help with a wheelchair.", "asks"),
    Traveller("Daniel Osei", 1, "FL-540", "FL-542", "Half past four works.", "reviewer approves"),
    Traveller("Elena Petrova", 2, "FL-520", "FL-522", "Overnight is fine for us."),
    Traveller("Marco Bianchi", 1, "FL-530", "FL-532", "The cheapest is fine."),
    Traveller("Fatima Zahra", 1, "FL-550", "FL-552", "The evening flight, please."),
    Traveller("Ben Carter", 2, "FL-540", "FL-541", "The next one out.", "supervisor rejects"),
    Traveller("Ingrid Solberg", 3, "FL-510", "FL-512", "Ten past five, for the three of us."),
    Traveller("Rafael Costa", 1, "FL-510", "FL-511", "The 09:35, thank you."),
    Traveller("Zoë Adeyemi", 1, "FL-540", "FL-542", "I can wait for the later one."),
]
BY_REF = {f"BK-{2001 + number}": traveller for number, traveller in enumerate(TRAVELLERS)}
REJECTION = "A later flight costs much less. Please offer that one."


def seed() -> None:
    records.add_flights(ROUTES, seats=14)
    records.add_hotels(HOTELS)
    for ref, traveller in BY_REF.items():
        given_name, surname = traveller.name.split()
        records.add_booking(ref, given_name, surname, traveller.flight, traveller.party)


def arrive() -> None:
    """Each who has not yet asked does so, one at a time. A server must be running their runs."""
    spoken = Conversation.objects.filter(subject__in=BY_REF).values("subject")
    silent = Booking.objects.filter(pk__in=BY_REF).exclude(pk__in=spoken).order_by("pk")
    for ref in list(silent.values_list("pk", flat=True)):
        # A real reviewer may get there first, or a short deadline may pass.
        with suppress(Refusal):
            _ask(ref, BY_REF[ref])
    connection.close()


def _ask(ref: str, traveller: Traveller) -> None:
    tool = "add_hotel" if traveller.wants.startswith("HTL") else "rebook"
    arguments: Json = {"flight_id": traveller.wants}
    if tool == "add_hotel":
        arguments = {"hotel_id": traveller.wants, "nights": min(traveller.party, 2)}
    conversation = Conversation(agent=AGENT, subject=ref, asks_consent=True)
    run = runs.send(conversation, traveller.says, preset=Proposal(tool, arguments))
    for _ in range(500):
        if not Run.objects.filter(pk=run.pk, state=State.RUNNING).exists():
            break
        time.sleep(0.01)

    pending = Approval.objects.filter(run_id=run.pk, outcome=Outcome.PENDING).first()
    match traveller.then.split():
        case ["asks"]:
            ask_for_person(conversation)
        case [name, "approves"] if pending:
            decisions.approve(pending.pk, actor=_staff(name))
        case [name, "rejects"] if pending:
            decisions.reject(pending.pk, actor=_staff(name), note=REJECTION)


def _staff(name: str) -> Actor:
    return Actor.member(Member.objects.get(user__username=name))
