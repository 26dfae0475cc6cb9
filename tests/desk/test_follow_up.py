"""Nobody who needs a person is dropped: a traveller and the desk, each in a real browser."""

import pytest
from playwright.sync_api import expect

from approvals.models import Approval, Budget, Case
from tests.chat.travellers import Traveller, pending, say, sign_in
from tests.support.api import Api
from tests.support.browser import check_accessible, wait_until_live
from tests.support.desk import Desk, page_of
from tests.support.processes import eventually
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import charges, drain, park

pytestmark = pytest.mark.usefixtures("demo")

HOTELS_QUEUE = '[tools.add_hotel]\neffect = "spend"\nreview = "always"\nqueue = "hotels"'


def press(page, name):
    page.get_by_role("button", name=name).click()


def open_cases():
    return list(Case.objects.filter(closed_at=None).values_list("subject", flat=True))


def case_page(ref):
    return f"/desk/cases/{Case.objects.filter(subject=ref).earliest('opened_at').pk}/"


def write(page, text):
    page.get_by_label("Write to the traveller").fill(text)
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator("#conversation")).to_contain_text(text)


def book(page, offer):
    page.get_by_role("link", name=f"Choose {offer}").click()
    page.get_by_label("The traveller has agreed").check()
    press(page, "Confirm and")


def test_a_reply_goes_to_staff_leads_the_list_and_reopens(reviewer, serve, visit):
    for ref in ("BK-1001", "BK-1003"):
        Traveller(ref).do("person")
    server = serve()
    phone = sign_in(visit(server, "/"), "BK-1003")
    say(phone, "Book the earliest flight")
    expect(phone.get_by_role("heading", name="Shall we book this?")).to_be_visible()
    desk = visit(server, case_page("BK-1003"), user=reviewer.user)
    write(desk, "Shall I arrange an escort?")
    expect(phone.locator("#case")).to_contain_text("the assistant stays quiet")
    wait_until_live(desk)
    press(desk, "Pause updates")

    say(phone, "yes please")
    expect(phone.locator("#log")).to_contain_text("yes please")
    cases = visit(server, "/desk/cases/", user=reviewer.user)
    expect(cases.locator("tbody tr").first).to_contain_text("BK-1003")
    expect(cases.locator("tbody tr").first).to_contain_text("New reply")
    assert (pending().kind, charges("BK-1003")) == ("consent", [])

    desk.get_by_label("Note").fill("No answer")
    press(desk, "Close the case")
    expect(desk.get_by_role("alert").first).to_contain_text("the traveller has written")
    expect(desk.get_by_label("Note")).to_have_value("No answer")
    assert "BK-1003" in open_cases()
    for page in (desk, cases, phone):
        check_accessible(page)

    write(desk, "The escort is arranged.")
    expect(cases.get_by_text("New reply")).to_be_hidden()
    press(desk, "Close the case")
    desk.wait_for_url("**/cases/")
    say(phone, "Where do we meet?")
    expect(desk.locator("tbody tr").first).to_contain_text("New reply")
    assert (sorted(open_cases()), Case.objects.count()) == (["BK-1001", "BK-1003"], 2)

    desk.goto(case_page("BK-1003"))
    press(desk, "Hand back to the assistant")
    expect(phone.locator("#case")).not_to_contain_text("the assistant stays quiet")
    say(phone, "yes")
    assert eventually(lambda: charges("BK-1003")) == [95]
    assert "BK-1003" in open_cases()


def test_a_case_outlasts_a_booking_by_hand_which_counts_as_work(reviewer, serve, visit):
    for ref, offer in (("BK-1001", None), ("BK-1002", "Request FL-301")):
        traveller = Traveller(ref)
        traveller.tap(offer) if offer else traveller.do("person")
    Api("boss", "supervisor").reject(pending())
    drain()
    desk = visit(serve(), case_page("BK-1002"), user=reviewer.user)

    desk.get_by_label("Note").fill("Needs a bed too")
    book(desk, "FL-302")
    expect(desk.locator("#trip")).to_contain_text("Rebooked")
    expect(desk.get_by_label("Note")).to_have_value("Needs a bed too")
    book(desk, "1 room at Jamaica")
    expect(desk.get_by_text("Hotel booked")).to_be_visible()
    desk.goto(case_page("BK-1001"))
    book(desk, "FL-201")
    expect(desk.locator("#trip")).to_contain_text("Rebooked")

    assert (charges(), sorted(open_cases())) == ([710, 210], ["BK-1001", "BK-1002"])
    by_hand = Approval.objects.filter(use="done").values_list("decided_by", "waiting_since")
    assert list(by_hand) == [(reviewer.user.pk, None)] * 3
    desk.goto("/desk/insights/")
    expect(desk.locator("#tiles")).to_contain_text("0 of 4 requests")
    expect(desk.get_by_text("3 approved · 0 rejected")).to_be_visible()


def test_each_queue_sees_and_closes_its_own_part(
    use_policy, operator, model, reviewer, serve, visit
):
    reads = 'effect = "read"\nreview = "never"'
    use_policy(
        f'{HOTELS_QUEUE}\n[tools.rebook]\neffect = "spend"\nreview = "over_limit"\n'
        f"[tools.lookup_booking]\n{reads}\n[tools.search_alternatives]\n{reads}",
        packaged_tools=False,
    )
    hotels = Api("hotelier", "reviewer", queues=["hotels"])
    for who, step, note in (
        (reviewer, rebook("FL-301"), "Too dear"),
        (hotels, add_hotel("HTL-JFK"), "Suspected fraud"),
    ):
        approval = park(operator, model, step)
        Desk(who).decide(approval, "reject", note=note)
        drain()
    server = serve()
    desk = visit(server, case_page("BK-1002"), user=reviewer.user)
    assert "Too dear" in desk.content()
    assert "Suspected fraud" not in desk.content()

    desk.get_by_label("Note").fill("Rang them")
    press(desk, "Close the case")
    expect(desk.get_by_text("Nobody needs a person")).to_be_visible()
    assert Budget.objects.get().frozen

    other = visit(server, "/desk/cases/", user=hotels.user)
    other.get_by_role("link", name="Jonas Lindqvist").click()
    expect(other.locator("#standing")).to_contain_text("Suspected fraud")
    assert not [note for note in ("Too dear", "Rang them") if note in other.content()]
    press(other, "Close the case")
    expect(other.get_by_text("Nobody needs a person")).to_be_visible()
    assert (Budget.objects.get().frozen, open_cases()) == (False, [])


def test_a_declined_swap_opens_a_case_and_a_hotel_shows_the_new_flight(
    operator, model, reviewer, serve, visit
):
    jonas = Traveller()
    jonas.tap("Request FL-301")
    Desk(reviewer).decide(pending(), "", swap="FL-302")
    jonas.do(f"withdraw/{pending().pk}")
    assert "A reviewer suggested something else" in jonas.reads()
    assert "was withdrawn" not in jonas.reads()

    hotel = park(operator, model, add_hotel("HTL-BER", nights=3), booking="BK-1001")
    Traveller("BK-1001").do("person")
    desk = visit(serve(), case_page("BK-1001"), user=reviewer.user)
    book(desk, "FL-201")
    expect(desk.locator("#trip")).to_contain_text("Rebooked")
    desk.goto(f"/desk/{page_of(hotel)}")
    booked = desk.get_by_role("heading", name="Booked now").locator("..")
    expect(booked).to_contain_text("FL-201")
    expect(booked).not_to_contain_text("Cancelled")

    desk.goto("/desk/cases/")
    expect(desk.get_by_role("row", name="Jonas")).to_contain_text("Swap not taken")
