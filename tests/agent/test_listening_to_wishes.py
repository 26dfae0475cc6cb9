"""What a typed message comes to, through the API: wishes, topics, and a model held to both."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.models import Cause, Why
from rebooking.assistant import planner, topics
from rebooking.assistant.evaluation import scenarios
from rebooking.travel import airports
from rebooking.travel.models import Booking, Change, Flight, Hotel
from tests.support.processes import manage
from tests.support.scripts import add_hotel, call, rebook

REF = "K7QX2M"


@pytest.fixture
def talk(say):
    """Sends these messages in one conversation about a flight of tomorrow. Returns the last run."""
    scenarios.seed()
    for price, pk in enumerate(["RB106", "RB108", "RB104", "RB102"], 10):
        Flight.objects.filter(pk=pk).update(price=price)
    Hotel.objects.update(price=20)
    scenarios.strand(REF)
    runs = [None]

    def send(*texts):
        for text in texts:
            runs.append(say(text, REF, after=runs[-1]))
            assert runs[-1]["error"] is None
        return runs[-1]

    return send


def bought():
    changes = Change.objects.order_by("pk")
    return [
        {"hotel": one.hotel_id, "rebooking": "+".join(one.new_flight_ids)}.get(one.kind, one.kind)
        for one in changes
    ]


def listed(run):
    return [line.split()[1].strip(",") for line in run["reply"].splitlines() if line[1:3] == ". "]


def has_person():
    return Cause.objects.filter(why=Why.ASKED).exists()


def tonight():
    return airports.night_of(timezone.now(), "LHR")


def add_flight(pk, origin, destination, departs, hours):
    flight = Flight.objects.get(pk="RB102")
    flight.pk = flight.number = pk
    flight.origin, flight.destination = origin, destination
    flight.departs = flight.scheduled_departs = flight.departs + timedelta(hours=departs)
    flight.arrives = flight.departs + timedelta(hours=hours)
    flight.save(force_insert=True)


def test_the_cheapest_on_the_same_date_is_booked(talk):
    Flight.objects.filter(pk="RB108").update(price=1)

    run = talk("Rebook me onto the cheapest alternative on the same date")

    assert (bought(), run["topics"]) == (["RB106"], ["flight"])


@pytest.mark.parametrize("text", ["I need to arrive by 9am tomorrow", "land before 10:00"])
def test_arriving_by_a_time(talk, text):
    add_flight("RB001", "LHR", "LIS", -4, 2 + 50 / 60)
    add_flight("RB002", "LHR", "LIS", -3.5, 2.75)

    assert (listed(talk(text)), bought()) == (["RB001", "RB002"], [])
    talk("the second one")
    assert bought() == ["RB002"]


def test_a_city_is_avoided_and_the_wish_is_remembered(talk):
    add_flight("RB001", "LHR", "FRA", -3.5, 1)
    add_flight("RB002", "FRA", "LIS", -1, 2)

    assert listed(talk("What are my options?"))[0] == "RB001"
    assert listed(talk("not via Frankfurt")) == ["RB102", "RB104", "RB106", "RB108"]
    assert ("RB102" in talk("the earliest")["reply"], bought()) == (True, [])
    talk("yes")
    assert bought() == ["RB102"]


@pytest.mark.parametrize(
    ("text", "topic"),
    [
        ("my flight was cancelled, where is my bag", "bags"),
        ("do i get compensaton for this flight?", "compensation"),
        ("any meal vouchers", "meals"),
        ("who pays for my taxi", "expenses"),
        ("I need a wheelchair on RB104", "assistance"),
        ("donde esta mi maleta", "bags"),
    ],
)
def test_a_topic_gets_the_operators_answer_and_a_person(talk, text, topic):
    run = talk(text)

    assert run["reply"].startswith(topics.current()[topic].answer)
    assert (run["topics"][0], listed(run), bought(), has_person()) == (topic, [], [], True)


def test_typos_are_forgiven_and_the_rest_is_admitted(talk):
    run = talk("Können Sie mir bitte weiterhelfen?")
    assert (run["topics"], listed(run)) == ([], [])
    assert planner.NOT_UNDERSTOOD in run["reply"]
    assert "“paris”" in talk("Book the cheapest flight to Paris")["reply"]

    talk("erliest flihgt", "hotle for tonite")
    assert bought() == ["RB102", "HTL-RUN"]


def test_a_refund_is_never_read_into_a_question(talk):
    for text in ("Can I get a refund?", "could you refund me?", "refund?", "how do refunds work"):
        assert talk(text)["topics"] == ["refund"]
        talk("yes")
    talk("I paid for a taxi. I want my money back", "Get me home today or I want a refund")
    assert bought() == []

    assert "refunded" in talk("Refund my booking")["reply"]
    assert bought() == ["refund"]


@pytest.mark.parametrize(
    ("party", "text", "flights"),
    [
        (1, "we are 3 with a baby", []),
        (3, "book 2 of us on the cheapest", []),
        (3, "book 3 of us on the cheapest", ["RB106"]),
    ],
)
def test_another_party_than_the_bookings_goes_to_a_person(talk, party, text, flights):
    Booking.objects.update(passengers=party)

    talk(text)

    assert (bought(), has_person()) == (flights, not flights)


@pytest.mark.parametrize("text", ["I want to change my flight", "undo"])
def test_a_booked_flight_can_be_changed(talk, text):
    assert listed(talk("RB104", text)) == ["RB102", "RB106", "RB108"]
    talk("RB106 please")
    assert bought() == ["RB104", "RB106"]


def test_a_stay_has_the_nights_that_were_asked_for(talk):
    assert "Choose one first" in talk("a hotel until our flight")["reply"]
    tomorrow = tonight() + timedelta(days=1)

    talk(
        f"a hotel for {tomorrow:%A} night", "cancel the hotel", "RB108", "a hotel until our flight"
    )

    leaves = airports.local(Flight.objects.get(pk="RB108").departs, "LHR").date()
    stays = Change.objects.filter(kind="hotel").order_by("pk").values_list("first_night", "nights")
    assert stays[0] == (tomorrow, 1)
    assert stays[1][0] + timedelta(days=stays[1][1]) == leaves


def test_rooms_are_as_asked(talk):
    Booking.objects.update(passengers=4)

    run = talk("I need 3 rooms")

    assert run["approvals"][0]["arguments"]["rooms"] == 3


def test_a_stay_is_tonight_and_never_after_leaving(talk, clock):
    clock.shift(3600 * ((20 - airports.local(timezone.now(), "LHR").hour) % 24))
    Flight.objects.filter(pk="RB100").update(scheduled_departs=timezone.now() + timedelta(hours=10))
    leaves = airports.local(Flight.objects.get(pk="RB108").departs, "LHR").date()

    talk("RB108", f"a hotel for {leaves:%A} night at Heathrow")
    assert bought() == ["RB108"]
    talk("I need a hotel")
    assert Change.objects.get(kind="hotel").first_night == tonight()


def test_a_hotels_address_is_told_and_its_stay_can_be_cancelled(talk):
    Hotel.objects.update(address="1 Bath Road", phone="020 7946 0000")

    reply = talk("I need a hotel", "what's the hotel's address?")["reply"]
    assert ("1 Bath Road" in reply, "020 7946 0000" in reply, "Shall" in reply) == (
        True,
        True,
        False,
    )
    talk("can I cancel the hotel?", "yes")
    assert bought() == ["HTL-RUN"]
    talk("cancel the hotel")
    assert bought() == ["HTL-RUN", "hotel_cancelled"]


@pytest.mark.parametrize(
    ("text", "answer", "result"),
    [
        ("The cheapest, please", rebook("RB102"), ["RB106"]),
        ("Book the 13:15", rebook("RB102"), ["RB104"]),
        ("Book a flight tomorrow evening", rebook("RB102"), ["RB106"]),
        ("Book Tejo House", add_hotel("HTL-RUN"), ["HTL-TEJ"]),
        ("The earliest, please", [rebook("RB102"), add_hotel("HTL-RUN")], ["RB102"]),
        ("Reserva el vuelo más barato", rebook("RB102"), []),
        ("Which is the earliest?", rebook("RB102"), []),
        ("Don't book yet", rebook("RB102"), []),
        ("Where is my bag", rebook("RB102"), []),
        ("Can I get a refund?", call("refund_booking", {}), []),
        ("Что делать", call("report_request", topics=["refund"], book=True), []),
        (
            "Самый дешёвый",
            call("report_request", topics=["flight"], book=True, order="cheapest"),
            ["RB106"],
        ),
        ("Вечером", call("report_request", topics=["flight"], book=True, day="soon"), []),
    ],
)
def test_a_model_is_held_to_what_the_reader_is_sure_of_in_one_call(
    talk, model, text, answer, result
):
    model.will(answer)

    talk(text)

    assert (bought(), len(model.prompts)) == (result, 1)


def test_a_models_topic_gets_the_operators_answer(talk, model):
    model.will(call("report_request", topics=["bags", "weather"]))

    run = talk("Где мой чемодан?")

    assert (run["topics"], has_person()) == (["bags"], True)
    assert run["reply"].startswith(topics.current()["bags"].answer)


def test_an_operator_writes_their_own_topics(talk, settings, tmp_path):
    settings.TOPICS_FILE = tmp_path / "topics.toml"
    text = (
        '[lounge]\nphrases = ["lounge", "somewhere quiet|warm"]\nanswer = "Follow the café signs."'
    )
    settings.TOPICS_FILE.write_text(text, encoding="utf-8-sig", newline="\r\n")

    run = talk("is there somwhere warm to sit")
    assert (run["topics"], run["reply"], has_person()) == (
        ["lounge"],
        "Follow the café signs.",
        False,
    )
    talk("the cheapest")
    assert bought() == ["RB106"]


def test_a_faulty_topics_file_stops_start_up(tmp_path):
    (tmp_path / "topics.toml").write_text('[bags]\nphrase = ["bag"]')

    done = manage("check", TOPICS_FILE=str(tmp_path / "topics.toml"))

    assert done.returncode != 0
    assert "bags.phrases: Field required" in done.stderr


def test_nights_that_outlast_the_wait_are_booked_where_the_new_flight_lands(demo, say):
    run = say("Book the cheapest flight and a hotel for two nights", "BK-1003")

    assert [one["offerId"] for one in run["approvals"]] == ["FL-401", "HTL-CDG"], run["reply"]
