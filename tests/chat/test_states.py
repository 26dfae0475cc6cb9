"""Every state of the page, with axe in both themes, and with markup in every text."""

from datetime import timedelta

from playwright.sync_api import expect

from agent.models import Message, Run
from rebooking.chat import actions
from rebooking.travel.models import Flight
from tests.chat.travellers import pending, say, sign_in
from tests.support.browser import check_accessible


def look(page, words):
    expect(page.locator("body")).to_contain_text(words, use_inner_text=True)
    check_accessible(page)


def add_connection():
    first, second = Flight.objects.get(pk="FL-302"), Flight.objects.get(pk="FL-302")
    first.pk, first.number, first.origin, first.destination = "A", "EI 231", "LGW", "DUB"
    first.arrives, first.price = first.departs + timedelta(minutes=85), 90
    second.pk, second.number, second.origin, second.price = "B", "EI 109", "DUB", 200
    second.departs += timedelta(hours=6)
    second.arrives += timedelta(hours=6)
    Flight.objects.bulk_create([first, second])


def test_every_state_is_accessible(demo, reviewer, serve, visit):
    add_connection()
    page = visit(serve(), "/")
    look(page, "Find your trip")
    sign_in(page, surname="Wrong", is_live=False)
    look(page, "We found no booking")
    sign_in(page)
    page.get_by_text("Need a hotel?").click()
    look(page, "Leaves from London Gatwick")

    say(page, "The earliest flight, please")
    look(page, "Shall we book this?")
    page.get_by_role("button", name="Confirm", exact=True).click()
    look(page, "A person is reviewing this")
    reviewer.reject(pending())
    expect(page.get_by_role("log")).to_contain_text("declined")
    chat = actions.conversation_of("BK-1002")
    Message.objects.create(conversation=chat, speaker="staff", text="The 16:15 has more room.")
    page.reload()
    look(page, "in the queue for a member of staff")

    page.get_by_role("button", name="Request FL-302").click()
    expect(page.get_by_text("A person is reviewing this").first).to_be_visible()
    reviewer.approve(pending())
    look(page, "Booking BK-1002 is rebooked")

    Flight.objects.update(seats=0, status="cancelled")
    page.reload()
    say(page, "a\0b")
    look(page, "characters that are not text")

    Run.objects.create(conversation=chat)
    page.reload()
    page.context.set_offline(True)
    look(page, "Checking flights to New York")
