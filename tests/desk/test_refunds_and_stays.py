"""Refunds and cancelled stays on the desk."""

from playwright.sync_api import expect

from agent.cases import ask_for_person
from approvals.models import Case
from rebooking.chat.actions import conversation_of
from rebooking.travel.models import Booking, Change, Leg
from tests.support.browser import check_accessible
from tests.support.desk import Desk, page_of
from tests.support.rules import check_rules
from tests.travel.world import order


def test_a_stay_is_booked_and_cancelled_and_the_booking_refunded(demo, reviewer, serve, visit):
    Booking.objects.update(needs="Wheelchair <to the gate>", priority=2)
    ask_for_person(conversation_of("BK-1002"))
    page = visit(serve(), f"/desk/cases/{Case.objects.get().pk}/", user=reviewer.user)
    trip = page.locator("#trip")
    expect(trip).to_contain_text("Wheelchair <to the gate>")

    def confirm(button):
        check_accessible(page)
        page.get_by_label("The traveller has agreed").check()
        page.get_by_role("button", name=button).click()

    page.get_by_role("link", name="Choose 1 room at Bath Road Lodge").click()
    page.get_by_label("Rooms").fill("2")
    page.get_by_role("button", name="Update").click()
    confirm("Confirm and book for $220")
    expect(trip).to_contain_text("1 Bath Road, Hounslow")
    check_accessible(page)

    page.get_by_role("link", name="Cancel 2 rooms at Bath Road Lodge").click()
    confirm("Confirm and cancel the stay")
    expect(trip).not_to_contain_text("Bath Road")

    page.get_by_role("link", name="Choose a refund").click()
    confirm("Confirm and refund for $540")
    expect(trip).to_contain_text("Refunded")

    made = list(Change.objects.values_list("kind", "amount"))
    assert made == [("hotel", 220), ("hotel_cancelled", 0), ("refund", 540)]
    check_rules()


def test_a_waiting_refund_shows_every_flight_that_it_gives_up(demo, reviewer):
    Leg.objects.create(booking_id="BK-1002", position=1, flight_id="FL-202")
    approval, desk = order("refund_booking", "BK-1002"), Desk(reviewer)

    page = desk.reads(page_of(approval))
    for words in ("FL-300", "FL-202", "ends the trip", "Approve and refund for $540"):
        assert words in page
    assert "Other offers" not in page
    assert "Refund" in desk.reads()

    Booking.objects.update(fare=600)
    assert "It now costs $600" in desk.reads(page_of(approval))
