"""Every state of the page, with axe in both themes, and with markup in every text."""

from datetime import timedelta

from playwright.sync_api import expect

from agent.models import Message, Run
from rebooking.chat import actions
from rebooking.travel import trips
from rebooking.travel.models import Booking, Flight, Hotel
from tests.chat.travellers import Traveller, pending, say, sign_in
from tests.support.browser import PHONE, check_accessible
from tests.support.scripts import rebook
from tests.support.stories import park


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
    page.locator(".countdown").evaluate("time => time.dateTime = '2000-01-01'")
    look(page, "Time has run out")
    expect(page.get_by_role("button", name="Withdraw request")).to_be_hidden()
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


def test_markup_stays_text_and_long_words_keep_the_layout(demo, operator, model, serve, visit):
    def marked(source):
        return f'<img src=x id="{source}">{"W" * 80}'

    Booking.objects.update(given_name=marked("given"), surname=marked("surname"))
    Hotel.objects.update(name=marked("hotel"))
    Flight.objects.update(number="<img src=x>WWWWWWWWW")
    Flight.objects.filter(pk="FL-302").update(cabin="<img src=x>")
    chat = actions.conversation_of("BK-1002")
    for speaker in ("staff", "reply"):
        Message.objects.create(conversation=chat, speaker=speaker, text=marked(speaker))
    model.will("How can I help you with this <img src=x>?")
    Traveller(surname=marked("surname")).do("send", text="Hello")

    page = sign_in(visit(serve(), "/"), surname=marked("surname"))
    say(page, marked("traveller"))
    expect(page.get_by_role("log")).to_contain_text(marked("traveller"))
    expect(page.locator(".reply")).to_have_count(4)
    page.get_by_text("Need a hotel?").click()
    page.get_by_role("button", name=f"Book {marked('hotel')}").first.click()
    expect(page.locator("#trip")).to_contain_text(marked("hotel"))
    expect(page.locator(".offer")).to_have_count(2)  # A flight, and the hotel at the other end
    park(operator, model, rebook("FL-302"))
    look(page, "The cabin changes to <img src=x>")

    shown = page.locator("main").inner_text()
    assert all(marked(source) in shown for source in ("given", "surname", "staff", "reply"))
    assert "with this <img src=x>?" in shown
    assert page.locator("img").count() == 0
    page.set_viewport_size(PHONE)
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_whole_night_is_arranged_on_a_phone_without_typing(demo, reviewer, serve, visit):
    def tap(name):
        page.get_by_role("button", name=name).or_(page.locator("summary", has_text=name)).click()

    add_connection()
    Hotel.objects.filter(pk="HTL-LHR").update(
        address="1 Bath Road, Hounslow", phone="020 7946 0001"
    )
    page = visit(serve(), "/")
    page.set_viewport_size(PHONE)
    sign_in(page, "bk 1002", "Lindqvist")
    tap("Filter flights")
    page.get_by_label("Leave from").select_option("15:00")
    page.get_by_label("Not via Dublin").check()
    tap("Show flights")
    expect(page.locator(".offer:visible")).to_have_count(1)
    tap("Filter flights")
    look(page, "Not via Dublin")
    tap("Remove filter: Leaves from 15:00")
    tap("Request FL-301")

    expect(page.get_by_role("button", name="Withdraw request")).to_be_visible()
    tap("Need a hotel?")
    page.get_by_label("Length").select_option("2 nights")
    tap("Show hotels")
    look(page, "for 2 nights")
    page.locator("#hotels .offer button").first.click()
    expect(page.locator("#trip")).to_contain_text("1 Bath Road")
    reviewer.approve(pending())
    look(page, "You no longer need this stay")
    tap("Cancel these nights")
    expect(page.get_by_role("log")).to_contain_text("Hotel cancelled")
    assert [stay.nights for stay in trips.load("BK-1002").stays] == [1]

    tap("Change my flight")
    tap("Your stay at")
    tap("Ask for a refund")
    look(page, "A refund ends your trip")
    page.get_by_role("link", name="Bags, meals and other questions").click()
    look(page, "Compensation")
