import pytest

from agent.llm.prompts import Completion
from approvals.models import Approval, AuditEntry
from rebooking.travel.models import Flight, Hotel
from tests.support.api import Api
from tests.support.desk import Desk, page_of, refund, words
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, charges, drain, flights, park


@pytest.fixture
def desk(reviewer):
    return Desk(reviewer)


def test_the_evidence_comes_from_records(demo, operator, model, desk):
    ask(operator, model, add_hotel("HTL-JFK"))
    page = desk.reads(page_of(park(operator, model, rebook("FL-302"))))
    for part in (
        "Approve and rebook for $710",
        "FL-300",
        "Cancelled",
        "16:15 LHR London to 19:15 JFK New York",
        "Arrives 7 h 50 min later",
        "FL-301 · Arrives 4 h 35 min earlier $620 $90 cheaper",
        "$210 spent so far",
        "The traveller’s words Please help.",
        '"flight_id": "FL-302"',
        "Sent for review",
    ):
        assert part in page


@pytest.mark.parametrize(("claim", "is_flagged"), [("$100", True), ("620 USD", False)])
def test_a_price_that_the_agent_got_wrong_is_flagged(
    demo, operator, model, desk, monkeypatch, claim, is_flagged
):
    answer = Completion(f"It costs {claim}.", [rebook("FL-301")])
    monkeypatch.setattr(model, "complete", lambda *_: answer)
    page = desk.reads(page_of(park(operator, model)))
    assert f"The agent’s words Not checked It costs {claim}." in page
    assert ("The agent gave the price as 100. Our records say $620." in page) == is_flagged


def test_approved_and_rebooked_are_separate_states(parked, desk):
    desk.decide(parked, "approve", note="Fine")
    assert "Jonas Lindqvist: Approved" in desk.reads(page_of(parked))
    drain()
    assert "Jonas Lindqvist: Rebooked" in desk.reads(page_of(parked))
    entry = AuditEntry.objects.get(action="approval.approved")
    assert (entry.user.username, entry.detail.note) == ("reviewer", "Fine")
    assert entry.detail.address == "127.0.0.1"


def test_an_approval_whose_flight_had_gone_says_so_and_opens_a_case(parked, desk):
    Flight.objects.filter(pk="FL-301").update(status="cancelled")
    desk.decide(parked, "approve")
    drain()
    assert "Approved, but the seat had gone" in desk.reads(page_of(parked))
    assert "Jonas Lindqvist" in desk.reads("cases/")
    assert charges() == []


def test_a_click_that_promised_to_buy_nothing_buys_nothing(parked, desk):
    Flight.objects.filter(pk="FL-301").update(status="cancelled")
    assert "Approve, and buy nothing now" in desk.reads(page_of(parked))
    shown = desk.seen(page_of(parked))
    Flight.objects.filter(pk="FL-301").update(status="scheduled")
    assert desk.decide(parked, "approve", **shown).status_code == 409
    drain()
    assert charges() == []


def test_what_was_written_during_a_review_outlasts_a_swap(parked, operator, desk):
    operator.say("Is there no train?", conversation=operator.run(parked.run_id)["conversationId"])
    desk.post(page_of(parked), swap="FL-302")
    page = desk.reads("several/", id=Approval.objects.get(outcome="pending").pk)
    assert "has written since: “Is there no train?”" in page
    assert "Reject 1" in page
    assert "Approve 1" not in page


def test_a_double_click_is_one_decision_and_no_conflict(parked, desk):
    assert [desk.decide(parked, "approve").status_code for _ in range(2)] == [200, 200]
    assert desk.decide(parked, "reject").status_code == 409
    drain()
    assert charges() == [620]


def test_the_slower_reviewer_sees_who_decided_and_keeps_their_note(parked, desk, supervisor):
    supervisor.reject(parked)
    response = desk.decide(parked, "approve", note="Half a thought")
    assert response.status_code == 409
    assert "supervisor got there first: rejected at" in words(response)
    assert b">Half a thought</textarea>" in response.content


def test_a_late_decision_is_refused(parked, desk, clock):
    clock.move_to(parked.expires_at)
    assert "Approve and" not in desk.reads(page_of(parked))
    response = desk.decide(parked, "approve")
    drain()
    assert (response.status_code, charges()) == (409, [])
    assert "This action was not carried out." in words(response)


def test_a_note_is_bounded_as_the_browser_counts_it(parked, desk):
    assert desk.decide(parked, "reject", note="x" * 2001).status_code == 400
    assert desk.decide(parked, "reject", note="x\r\n" * 1000).status_code == 200


def test_a_ceiling_is_explained_and_enforced(parked):
    junior = Desk(Api("junior", "reviewer", ceiling=500))
    assert "$620 is over your $500 ceiling" in junior.reads(page_of(parked))
    assert junior.decide(parked, "approve").status_code == 403
    assert junior.decide(parked, "reject").status_code == 200


def test_two_people_take_turns(demo, use_policy, operator, model, desk, supervisor):
    use_policy("two_people_above = 500")
    approval = park(operator, model)
    assert "Give the first of two approvals for $620" in desk.reads(page_of(approval))
    assert "It now needs a second person." in words(desk.decide(approval, "approve"))
    assert "First approved by reviewer" in Desk(supervisor).reads(page_of(approval))
    Desk(supervisor).decide(approval, "approve")
    drain()
    assert charges() == [620]


def test_a_swap_makes_a_new_request_that_needs_its_own_decision(parked, desk):
    assert desk.post(page_of(parked), swap="FL-201").status_code == 409
    assert "Approve and rebook for $710" in words(desk.post(page_of(parked), swap="FL-302"))
    drain()
    assert charges() == []
    assert "Open the request that replaced it" in desk.reads(page_of(parked))
    desk.decide(Approval.objects.get(outcome="pending"), "approve")
    drain()
    assert (flights(), charges()) == (["FL-302"], [710])


def test_another_hotel_is_priced_for_the_same_nights(demo, operator, model, desk):
    Hotel.objects.create(id="H2", name="Inn", airport="JFK", rooms=1, price=170, currency="USD")
    approval = park(operator, model, add_hotel("HTL-JFK", nights=2))
    assert "$340 $80 cheaper" in desk.reads(page_of(approval))
    assert "Approve and book for $340" in words(desk.post(page_of(approval), swap="H2"))


def test_a_deadline_is_extended_a_bounded_number_of_times(parked, desk):
    assert [desk.decide(parked, "extend").status_code for _ in range(3)] == [200, 200, 409]
    assert (Approval.objects.get().expires_at - parked.expires_at).total_seconds() == 1200


def test_a_decision_returns_to_the_same_filters_and_never_elsewhere(desk):
    [(kept, _)] = desk.decide(refund("A"), "approve", back="?q=a").redirect_chain
    [(odd, _)] = desk.decide(refund("B"), "approve", back="//example.com").redirect_chain
    assert kept == "/desk/?q=a"
    assert odd.startswith("/desk/?")


def test_a_request_without_a_booking_shows_what_its_quote_holds(desk):
    approval = refund(facts={"legs": 4}, evidence={"traveller": ["odd"], "why_sent": "Damaged"})
    page = desk.reads(page_of(approval))
    assert "Approve and run refund for $450" in page
    assert "OrderORDER-1" in page
    assert "Legs4" in page
    assert "Why sentDamaged" in page
    assert "ORDER-1shop" in desk.reads()
    assert desk.post(page_of(approval), swap="FL-301").status_code == 400


def test_the_trace_is_a_link_when_there_is_a_viewer(desk, settings):
    approval, trace = refund(), "ab" * 16
    Approval.objects.update(origin_trace={"traceparent": f"00-{trace}-{'cd' * 8}-01"})
    assert f"Trace {trace}" in desk.reads(page_of(approval))
    settings.TRACE_URL = "https://traces.example/{trace_id}"
    assert f'href="https://traces.example/{trace}"' in desk.get(page_of(approval)).text
