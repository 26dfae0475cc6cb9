"""The built-in planner, on data where the cheapest flight is not the earliest."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.models import Approval, Cause, Why
from rebooking.assistant import reading, references
from rebooking.assistant.evaluation import scenarios
from rebooking.travel import airports
from rebooking.travel.models import Change, Flight
from tests.support.stories import charges, drain

REF = "K7QX2M"


@pytest.fixture
def bought(say):
    """What a conversation of these messages buys or asks a reviewer for."""
    scenarios.seed()
    scenarios.strand(REF)

    def converse(*texts, booking=REF):
        run, asked = None, []
        for text in texts:
            run = say(text, booking, after=run)
            assert run["error"] is None
            asked += [approval["offerId"] for approval in run["approvals"]]
        return asked

    return converse


@pytest.mark.parametrize(
    ("texts", "offers"),
    [
        (["my flight RB100 was cancelled please rebook me on the cheapest"], ["RB106"]),
        (["Could you get me on the earliest flight?"], ["RB102"]),
        (["I don't care about the price, I need to get to Lisbon asap"], ["RB102"]),
        (["rb 104 please"], ["RB104"]),
        (["I'd like the 13:15"], ["RB104"]),
        (["Put me on a flight tomorrow evening"], ["RB106"]),
        (["The earliest flight after 10am"], ["RB104"]),
        (["My flight tomorrow was cancelled. Book the day after tomorrow."], ["RB108"]),
        (["I need a hotel"], ["HTL-RUN"]),
        (["Book HTL-TEJ"], ["HTL-TEJ"]),
        (["The cheapest flight and a room in Lisbon"], ["RB106", "HTL-TEJ"]),
        (["Book the cheapest but I don't need a hotel"], ["RB106"]),
        (["Help", "the second one", "thanks"], ["RB104"]),
        (["Is RB108 free?", "yes"], ["RB108"]),
        (["The cheapest flight and a hotel", "yes"], ["RB106", "HTL-RUN"]),
        (["cheapest", "cheapest"], ["RB106"]),
        (["Hi there, I'm stuck at Heathrow. Get me on the first flight out, thanks!"], ["RB102"]),
        (["The 7:40pm one works for me"], ["RB106"]),
        (["Which is the cheapest?", "ok, thanks"], []),
        (["Which is the cheapest?", "ok", "yes"], ["RB106"]),
        (["Help", "just a second"], []),
        (["Please rebook me", "the cheaper one"], ["RB106"]),
        (["Please rebook me", "you choose"], ["RB102"]),
        (["Please rebook me", "the second flight"], ["RB104"]),
        (["Rebook me and get me a hotel"], []),
        (["Find the cheapest flight and book it"], ["RB106"]),
        ([f"Please change booking {REF} to RB104"], ["RB104"]),
        ([f"Flight cancelled on {REF}, please book the cheapest option"], ["RB106"]),
        (["The cheapest replacement flight. Thank you very much for your help!"], ["RB106"]),
        (["I already booked a hotel. Cheapest flight please."], ["RB106"]),
        (["Which is the cheapest?", "Yes, book it for me"], ["RB106"]),
        (["Which is the cheapest?", "yes and a hotel", "yes"], ["RB106", "HTL-RUN"]),
        (["Book tomorrow morning after 10am"], []),
        (["A room in Lisbon tonight"], []),
        (["A room in Lisbon tonight", "yes"], []),
        (["Book a hotel, in Lisbon"], ["HTL-TEJ"]),
    ],
)
def test_ordinary_requests(bought, texts, offers):
    assert bought(*texts) == offers


def test_it_buys_nothing_on_a_question_a_negation_or_a_doubt(bought):
    for text in [
        "What is the cheapest flight?",
        "whats the earliest",
        "Is there a hotel",
        "Could you book the cheapest if I asked?",
        "Don't book yet, the cheapest looks good",
        "Do not put me on RB104",
        "Book the cheapest. Actually no.",
        "Book anything other than the cheapest",
        "The earliest is too early",
        "My friend took RB104",
        "Show me the cheapest",
        "Book the cheapest flight to Paris",
        "Book the cheapest in business class",
        "I'll take RB104 but my wife has to agree",
        "Book RB104 or RB106",
        "Put me on a flight on 31 February",
        "Book the Hilton hotel",
        "A hotel for 30 nights",
        "Please rebook me",
        "What's my status?",
        "no thanks",
        "yes",
    ]:
        assert bought(text) == [], text
    assert bought("Don't book the cheapest yet", "ok") == []
    assert bought("Book the cheapest") == ["RB106"]


@pytest.mark.parametrize(
    "text",
    [
        "I'll take the train tomorrow",
        "I need it tomorrow",
        "I need to get there tomorrow morning",
        "I need a wheelchair on RB104",
        "Put my wife on RB104",
        "My sister is stranded. RB104",
        "She told me, take RB104",
        "Get me off RB104",
        "Move me from RB104",
        "Book an alternative to RB104",
        "Give me the fare for RB104",
        "RB104 is the cheapest",
        "I can't wait for RB104",
        "My flight was cancelled, the one at 9:30",
        "Book RB104. Oops, wrong chat.",
        "Book RB104 once my boss approves",
        "Book RB104, in case my flight is cancelled",
        "Book RB104, not without a hotel",
        "Book the next cheapest",
        "Book the cheapest taxi",
        "Book the cheapest. I must be there for lunch.",
        "Thanks for the hotel",
        "Take me to the hotel",
        "night",
    ],
)
def test_naming_a_flight_a_day_or_a_hotel_is_not_yet_an_order(text):
    assert not reading.read(text).ordered


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("My flight was cancelled, please rebook me", [180]),
        ("rebook BK-1001", [180]),
        ("Rebook me and get me a hotel", [180, 110]),
        ("Rebook me. I must be there for lunch.", []),
        ("Can I be rebooked?", []),
        ("Help", []),
    ],
)
def test_a_bare_order_takes_a_flight_that_is_best_in_every_way(demo, say, text, amounts):
    say(text)

    assert charges("BK-1001") == amounts


def test_a_complaint_or_a_plan_of_their_own_orders_nothing(bought):
    for text in [
        "I want a full refund. And I still need to get to Chicago",
        "I paid for extra legroom. I want a full refund",
        "Full refund. yeah right",
        "Flight cancelled. Next flight tomorrow.",
        "Next flight out tomorrow morning. Unbelievable.",
        "you get what you pay for. cheapest flight. never again",
        "You charged me twice. I want a full refund",
        "now I have to take the 7:40pm",
        "I want to take the 9:30 but its too early",
        "I'll book a hotel",
        "Now I have to get a hotel and a rental car",
        "You cancel my hotel and I will sue",
    ]:
        assert not reading.read(text).ordered, text
    assert bought("Flight cancelled. Next flight tomorrow please") == ["RB102"]


def test_asking_for_a_hotel_twice_buys_one(bought):
    assert bought("Book a hotel", "I need a hotel") == ["HTL-RUN"]


def test_a_hotel_that_does_not_expect_them_goes_to_a_person():
    assert reading.read("hotel says they have no reservation for me").person


def test_a_refund_of_an_extra_is_an_expense():
    for text in ["I need a refund for the seat upgrade", "can I get the change fee waived"]:
        assert reading.read(text).topics[0] == "expenses", text


def test_a_rebooked_traveller_is_offered_no_flight_unasked(demo, say):
    run = say("The cheapest")
    for text in ("Which terminal?", "Book FL-201"):
        say(text, after=run)
        assert say("yes", after=run)["approvals"] == []


@pytest.mark.parametrize(
    ("first", "meanwhile", "amounts", "has_person"),
    [
        ("The cheapest flight and a hotel", ["thanks", "Any news?"], [620, 110], False),
        ("The cheapest flight", ["And a hotel please", "hello?"], [110, 620], False),
        ("The cheapest flight and a hotel", ["No hotel after all"], [620], False),
        ("The cheapest flight and a hotel", ["cancel the hotel", "how long?"], [620], False),
        ("The cheapest flight", ["I want to talk to a person", "thanks"], [620], True),
    ],
)
def test_what_is_written_during_a_wait_adds_to_the_request(
    demo, say, reviewer, first, meanwhile, amounts, has_person
):
    run = say(first, "BK-1002")
    for text in meanwhile:
        say(text, "BK-1002", after=run)
    reviewer.approve(Approval.objects.get(outcome="pending"))
    drain()

    assert (charges(), Cause.objects.filter(why=Why.ASKED).exists()) == (amounts, has_person)


def test_a_weekday_and_a_date_are_local_to_the_airport(bought):
    day = airports.local(Flight.objects.get(pk="RB108").departs, "LHR")
    scenarios.strand("ABCDEF")

    assert bought(f"Put me on a flight on {day:%A}") == ["RB108"]
    assert bought(f"Book {day.day} {day:%B}", booking="ABCDEF") == ["RB108"]


def test_the_cheapest_is_found_behind_many_earlier_flights(bought):
    flight = Flight.objects.get(pk="RB104")
    for number in range(20):
        flight.pk = flight.number = f"XX{number}"
        flight.price -= 10
        flight.arrives += timedelta(minutes=30)
        flight.save(force_insert=True)

    assert bought("the cheapest") == ["XX19"]


def test_a_yes_is_only_for_the_flight_that_was_named(bought, say):
    run = say("Which is the cheapest?", REF)
    Flight.objects.filter(pk="RB106").update(seats=0)

    assert say("yes", REF, after=run)["approvals"] == []


@pytest.mark.parametrize(
    ("ref", "texts"),
    [
        ("BK-1001", ["Flight RB100 was cancelled, ref bk-1001, cheapest please"]),
        ("ZX81QL", ["RB100 is cancelled. Cheapest for zx81ql"]),
        ("ABCDEF", ["Rebook ABCDEF on the cheapest"]),
        ("ABCDEF", ["The cheapest, please", "abcdef"]),
        ("ZX81QL", ["The cheapest, please", "Sure, it's ZX81QL"]),
    ],
)
def test_a_reference_is_found_in_free_text(bought, ref, texts):
    scenarios.strand(ref)

    assert bought(*texts, booking=None) == ["RB106"]
    assert Change.objects.get().booking_id == ref


@pytest.mark.parametrize("booking", [REF, None])
def test_asking_for_a_person_opens_a_case(bought, booking):
    bought("I don't want to talk to a person", "A room for one person?", booking=booking)
    assert not Cause.objects.exists()

    bought("Can I talk to a human?", booking=booking)
    assert Cause.objects.get().why == Why.ASKED


def test_a_request_repeated_during_a_review_is_read_against_what_was_then_bought(
    bought, operator, reviewer
):
    bought("The earliest", "The earliest, please!")
    approval = Approval.objects.get()
    reviewer.approve(approval)
    drain()

    run = operator.run(approval.run_id)
    assert [call["tool"] for call in run["toolCalls"]].count("rebook") == 1
    assert (run["state"], charges(REF)) == ("completed", [420])


WORDS = "book the cheapest RB104 hotel 3 nights on 29 feb 9999-99-99 at 25:61 pm tomorrow , . and"


@settings(deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4)).map(" ".join))
def test_no_text_breaks_the_reading_or_undoes_a_hold(text):
    assert reading.read(f"{text}. Don't book yet.").holds_back
    assert all(ref in text.upper() for ref in references.find(text))
