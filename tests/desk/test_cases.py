import re
from functools import partial

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from agent import runs
from agent.cases import ask_for_person
from agent.models import Conversation, Message, Run
from approvals import allowances, sweeper, telemetry
from approvals.models import Approval, Budget, Case, Cause
from rebooking.chat.actions import conversation_of, say
from rebooking.travel.models import Booking, Flight
from tests.chat.travellers import Traveller
from tests.support.api import Api
from tests.support.desk import Desk, actions, refund, words
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, at_once, charges, drain, flights, park


@pytest.fixture
def desk(reviewer):
    return Desk(reviewer)


@pytest.fixture
def case(parked, supervisor):
    """The path of BK-1002's case, after its request was rejected."""
    supervisor.reject(parked)
    drain()
    return path_of(Case.objects.get())


def path_of(case):
    return f"cases/{case.pk}/"


def whys():
    return list(Cause.objects.filter(case__closed_at=None).values_list("why", flat=True))


def confirmation(desk, case, offer="FL-302", tool="rebook", more=""):
    """Reads the confirming page. Returns its words, and a function that presses its button."""
    path = f"{case}book/?tool={tool}&offer={offer}{more}"
    page = desk.client.get(f"/desk/{path}")
    terms = re.search(r'name="terms" value="(\w+)"', page.text)[1]
    return words(page), partial(desk.post, path, terms=terms, agreed="on")


def test_a_booking_has_one_open_case_whatever_befalls_it(case, operator, model, clock, desk):
    park(operator, model, rebook("FL-302"))
    clock.shift(601)
    sweeper.sweep()
    drain()
    ask(operator, model, RuntimeError("down"))
    for _ in range(2):
        ask_for_person(conversation_of("BK-1002"))

    assert Case.objects.count() == 1
    assert whys() == ["rejected", "expired", "failed", "asked"]
    assert "Request rejected, request expired, run failed, asked for a" in desk.reads("cases/")


def test_two_causes_at_once_open_one_case(demo):
    chat = conversation_of("BK-1001")
    at_once(*[partial(ask_for_person, chat)] * 4)
    assert (Case.objects.count(), whys()) == (1, ["asked"])


def test_an_ordinary_approval_opens_none(parked, reviewer):
    reviewer.approve(parked)
    drain()
    assert not Case.objects.exists()


def test_a_failed_run_without_a_booking_opens_a_case(model, desk):
    model.will(RuntimeError("down"))
    runs.send(Conversation(agent="rebooking"), "I am stuck in Leeds")
    drain()
    case = path_of(Case.objects.get())
    assert "No booking given" in desk.reads("cases/")
    assert "I am stuck in Leeds" in desk.reads(case)
    assert "Case opened" in desk.reads(case)
    assert desk.post(case, do="write", text="Hello").status_code == 400
    assert desk.post(case, do="close").status_code == 200
    assert whys() == []


def test_cases_are_in_order_of_departure(demo, desk):
    for ref in ("BK-1002", "BK-1001", "BK-1003"):
        ask_for_person(conversation_of(ref))
    assert re.findall(r"BK-\d+", desk.reads("cases/")) == ["BK-1001", "BK-1003", "BK-1002"]
    assert "LHR 07:10" in desk.reads("cases/")
    assert re.findall(r"BK-\d+", desk.reads("cases/", q="moreau")) == ["BK-1003"]


def test_the_first_claim_wins_and_a_takeover_is_deliberate(case, desk, reviewer, supervisor):
    other = Desk(supervisor)
    desk.post(case, do="claim")
    assert "BK-1002" in desk.reads("cases/", view="mine")
    assert "BK-1002" not in other.reads("cases/", view="mine") + desk.reads(
        "cases/", view="unclaimed"
    )
    assert "reviewer claimed this case first." in words(other.post(case, do="claim"))
    assert other.post(case, do="release").status_code == 409
    other.post(case, do="claim", holder=reviewer.user.pk)
    assert Case.objects.get().claimed_by == supervisor.user
    other.post(case, do="release")
    assert Case.objects.get().claimed_by is None


def test_closing_lifts_the_rejection(case, desk, reviewer, operator, model):
    desk.post(case, do="close", note="Sorted by phone")
    assert actions(user=reviewer.user) == ["rejection.lifted", "case.closed"]
    assert ask(operator, model, add_hotel("HTL-JFK"))["outcome"] == "auto"
    assert desk.post(case, do="close").status_code == 409


def test_a_rebooking_closes_the_case_and_a_hotel_does_not(case, desk, reviewer, operator, model):
    for step, still_open in ((add_hotel("HTL-JFK"), ["rejected"]), (rebook("FL-302"), [])):
        reviewer.approve(park(operator, model, step))
        drain()
        assert whys() == still_open
    assert "A rejection still stands" in desk.reads(case)
    desk.post(case, do="lift")
    assert not Budget.objects.get().frozen


@pytest.mark.parametrize(("finding", "use"), [("happened", "done"), ("did_not_happen", "failed")])
def test_an_unknown_result_must_be_settled_before_closing(desk, reviewer, finding, use):
    approval = refund()
    reviewer.approve(approval)
    allowances.begin(approval.pk, approval.quote)
    allowances.lose(approval.pk)
    case = path_of(Case.objects.get())
    assert "It was not carried out" in desk.reads(case)
    assert desk.post(case, do="close").status_code == 409

    desk.post(case, do=finding, approval=approval.pk)

    assert Approval.objects.get().use == use
    assert desk.post(case, do="close").status_code == 200


def test_a_call_that_is_reviewed_afterwards_opens_a_case(demo, use_policy, operator, model):
    rules = '[tools.rebook]\neffect = "spend"\nreview = "afterwards"\nreversible = true'
    reads = 'effect = "read"\nreview = "never"'
    tools = f"[tools.lookup_booking]\n{reads}\n[tools.search_alternatives]\n{reads}"
    use_policy(f"{rules}\n{tools}", packaged_tools=False)
    ask(operator, model, rebook("FL-201"), booking="BK-1001")
    assert (charges("BK-1001"), whys()) == ([180], ["afterwards"])


def test_a_message_reaches_the_travellers_chat_once(case, desk, reviewer):
    for _ in range(2):
        desk.post(case, do="write", text="We are on it.", key="one")
    for text in (" ", "x" * 4001, "a\0b"):
        assert desk.post(case, do="write", text=text).status_code == 400
    message = Message.objects.get(speaker="staff")
    assert (message.text, message.conversation) == ("We are on it.", conversation_of("BK-1002"))
    assert actions(user=reviewer.user) == ["case.written"]


def test_one_confirmation_rebooks_through_the_gate(case, desk, reviewer, model):
    assert "FL-302 · Arrives 7 h 50 min later $710" in desk.reads(case)
    page, confirm = confirmation(desk, case)
    assert "Confirm and rebook for $710" in page
    asked_before = len(model.prompts)

    confirm()
    drain()

    assert (flights(), charges(), whys()) == (["FL-302"], [710], ["rejected"])
    assert actions(user=reviewer.user) == [
        "case.claimed",
        "case.ordered",
        "consent.given",
        "approval.requested",
        "approval.approved",
    ]
    assert set(Run.objects.values_list("state", flat=True)) == {"completed"}
    assert len(model.prompts) == asked_before
    assert "Desk" in desk.reads(case).split("Book FL-302")[0][-40:]


def test_a_double_confirmation_makes_one_request(case, desk, supervisor):
    presses = [confirmation(each, case)[1] for each in (desk, Desk(supervisor))]
    assert sorted(response.status_code for response in at_once(*presses)) == [200, 409]
    drain()
    assert (charges(), Approval.objects.filter(offer_id="FL-302").count()) == ([710], 1)


def test_a_confirmation_holds_only_for_the_price_that_was_seen(case, desk):
    _, confirm = confirmation(desk, case)
    assert confirm(agreed="").status_code == 400
    Flight.objects.filter(pk="FL-302").update(price=900)
    response = confirm()
    drain()
    assert (response.status_code, charges(), Run.objects.count()) == (409, [], 1)
    assert "Confirm and rebook for $900" in words(response)


@pytest.mark.parametrize(("rules", "ceiling"), [("", 700), ("two_people_above = 700", None)])
def test_beyond_one_persons_authority_it_waits_in_the_queue(case, use_policy, desk, rules, ceiling):
    use_policy(rules)
    page, confirm = confirmation(Desk(Api("junior", "reviewer", ceiling=ceiling)), case)
    assert "Send $710 for approval" in page
    confirm()
    drain()
    assert charges() == []
    desk.decide(Approval.objects.get(outcome="pending"), "approve")
    drain()
    assert charges() == [710]


def test_a_hotel_is_booked_from_a_case(demo, desk):
    case = path_of(ask_for_person(conversation_of("BK-1001")))
    confirmation(desk, case, "HTL-BER", "add_hotel", "&nights=2")[1]()
    drain()
    assert (charges("BK-1001"), whys()) == ([240], ["asked"])


@pytest.mark.parametrize(("offer", "status"), [("FL-201", 409), ("NONE", 409), ("", 400)])
def test_an_offer_that_cannot_be_had_is_refused(case, desk, offer, status):
    assert desk.get(f"{case}book/", tool="rebook", offer=offer).status_code == status


def test_an_order_takes_up_a_card_that_waits_and_the_closed_case_can_still_write(case, desk, model):
    model.will(rebook("FL-302"))
    say("BK-1002", "Yes, the later one is fine", "1")
    drain()
    assert Approval.objects.get(outcome="pending").kind == "consent"

    confirmation(desk, case)[1]()
    drain()
    desk.post(case, do="close")
    desk.post(case, do="write", text="Have a good flight.")

    assert (flights(), charges(), whys()) == (["FL-302"], [710], [])
    assert Message.objects.get(speaker="staff").text == "Have a good flight."


def test_a_name_is_found_however_it_is_spelt(demo, operator, model, desk):
    Booking.objects.filter(pk="BK-1002").update(given_name="Zoë", surname="Søndergaard")
    park(operator, model)
    ask_for_person(conversation_of("BK-1002"))

    for path in ("", "cases/"):
        for text in ("sondergaard", "SØNDER", "soendergaard", "zoe", "ZOË"):
            assert "BK-1002" in desk.reads(path, q=text)
        assert "BK-1002" not in desk.reads(path, q="zoey")


def form_of(desk, path):
    """The hidden fields that the page's forms would send."""
    hidden = r'type="hidden" name="(version|terms)" value="([^"]*)"'
    return dict(re.findall(hidden, desk.client.get(f"/desk/{path}").text))


@pytest.mark.parametrize("news", ["reason", "claim", "message"])
def test_an_old_page_neither_closes_nor_books(case, desk, supervisor, news):
    order = f"{case}book/?tool=rebook&offer=FL-302"
    closing, booking = form_of(desk, case), form_of(desk, order)
    match news:
        case "reason":
            Traveller().do("person")
        case "claim":
            Desk(supervisor).post(case, do="claim")
        case "message":
            Traveller().post("/chat/send", {"text": "Wait, we will take the train"})

    assert desk.post(order, agreed="on", **booking).status_code == 409
    assert desk.post(case, do="close", **closing).status_code == 409
    assert (Approval.objects.count(), Budget.objects.get().frozen) == (1, True)
    assert desk.post(case, do="close", **form_of(desk, case)).status_code == 200


def test_an_old_page_does_not_lift_a_later_rejection(case, desk, reviewer, operator, model):
    reviewer.approve(park(operator, model, rebook("FL-302")))
    drain()
    old = form_of(desk, case)
    reviewer.reject(park(operator, model, add_hotel("HTL-JFK")))

    assert desk.post(case, do="lift", **old).status_code == 409
    assert Budget.objects.get().frozen


def test_an_answer_leaves_unread_a_reply_that_its_page_did_not_show(case, desk):
    desk.post(case, do="write", text="Window or aisle?")
    old = form_of(desk, case)
    Traveller().do("send", text="Aisle")

    desk.post(case, do="write", text="Are you there?", **old)
    assert "New reply" in desk.reads("cases/")
    desk.post(case, do="read", **form_of(desk, case))
    assert "New reply" not in desk.reads("cases/")


@pytest.mark.parametrize("need", ["person", "claim", "hotel"])
def test_a_flight_closes_no_case_that_needs_more(case, desk, reviewer, operator, model, need):
    match need:
        case "person":
            Traveller().do("person")
        case "claim":
            desk.post(case, do="claim")
        case "hotel":
            reviewer.reject(park(operator, model, add_hotel("HTL-JFK")))
            drain()
    reviewer.approve(park(operator, model, rebook("FL-302")))
    drain()

    assert (flights(), Case.objects.get().closed_at) == (["FL-302"], None)


def test_a_form_that_does_not_say_what_its_page_showed_changes_nothing(case, desk):
    order = f"{case}book/?tool=rebook&offer=FL-302"
    booking = {"terms": form_of(desk, order)["terms"], "agreed": "on"}

    assert desk.client.post(f"/desk/{order}", booking).status_code == 409
    for do in ("close", "lift", "read", "hand_back"):
        assert desk.client.post(f"/desk/{case}", {"do": do}).status_code == 409
    assert (Approval.objects.count(), Budget.objects.get().frozen) == (1, True)
    assert whys() == ["rejected"]


def test_metrics_count_a_booking_by_hand_as_approved_with_no_wait(demo, desk, monkeypatch):
    reader = InMemoryMetricReader()
    meter = MeterProvider([reader], shutdown_on_exit=False).get_meter("test")
    count, wait = meter.create_counter("count"), meter.create_histogram("wait")
    monkeypatch.setattr(telemetry, "_count", lambda: count)
    monkeypatch.setattr(telemetry, "_wait", lambda: wait)

    for ref, offer in (("BK-1001", "FL-201"), ("BK-1002", "FL-302")):  # Within and over the limit.
        _, confirm = confirmation(desk, path_of(ask_for_person(conversation_of(ref))), offer)
        confirm()

    [only] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    [point] = only.data.data_points
    assert (point.attributes["base14.approval.outcome"], point.value) == ("approved", 2)
