"""The desk in a real browser. Each test is a long story, since a server takes time to start."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from agent import runs
from agent.models import Conversation, Message
from approvals.models import Approval, Case
from rebooking.travel.models import Booking, Flight, Hotel
from tests.support.browser import check_accessible, wait_until_live
from tests.support.desk import page_of, refund
from tests.support.processes import eventually
from tests.support.scripts import rebook
from tests.support.stories import charges, park

MARKUP = '<img src=x class="planted"><b>' + "W" * 120


def test_by_keyboard_from_signing_in_to_a_rebooking(demo, reviewer, serve, visit):
    reviewer.user.set_password("a long password")
    reviewer.user.save()
    page = visit(serve(), "/desk/")
    keys = page.keyboard
    page.get_by_label("Username").fill("reviewer")
    keys.press("Tab")
    keys.type("a long password\n")
    wait_until_live(page)
    expect(page.get_by_text("Nothing waiting")).to_be_visible()

    runs.send(Conversation(agent="rebooking", subject="BK-1002"), "Hi", preset=rebook("FL-301"))
    expect(page.get_by_role("link", name="Jonas Lindqvist")).to_be_visible()
    refund("ORDER-1")
    refund("ORDER-2")
    expect(page).to_have_title(re.compile(r"^\(3\) Queue"))

    keys.press("/")
    keys.type("order")
    expect(page.get_by_role("link", name="Jonas Lindqvist")).to_be_hidden()
    for key in ("Escape", "j", "j", "Enter"):
        keys.press(key)
    page.wait_for_url("**/approvals/*/")
    keys.press("Escape")
    expect(page.get_by_role("link", name="ORDER-2")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("order")

    page.goto("/desk/")
    keys.press("j")
    keys.press("a")
    expect(page.get_by_label("Note")).to_be_focused()
    for part in ("#approve", "#reject", ".deadline"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    keys.type("a fair fare\n")
    assert Approval.objects.get(subject="BK-1002").is_pending
    keys.press("Control+Enter")
    expect(page.get_by_role("link", name="ORDER-1")).to_be_focused()
    assert eventually(charges) == [620]
    assert Approval.objects.get(subject="BK-1002").note == "a fair fare"

    page.wait_for_load_state()
    keys.press("?")
    page.get_by_label("Use single-key shortcuts").uncheck()
    keys.press("Escape")
    page.get_by_role("link", name="ORDER-1").press("j")
    expect(page.get_by_role("link", name="ORDER-1")).to_be_focused()


def test_live_updates_disturb_nobody(reviewer, supervisor, serve, visit):
    mine, first, second = (refund(f"ORDER-{number}") for number in range(3))
    server = serve()
    page = visit(server, f"/desk/{page_of(mine)}", reviewer.user)
    queue = visit(server, "/desk/", supervisor.user)
    expect(queue.get_by_text("reviewer has this open")).to_be_visible()

    page.get_by_text("Audit timeline").click()
    note = page.get_by_label("Note")
    note.fill("Half a note")
    note.press("Control+ArrowLeft")
    row = queue.get_by_role("link", name="ORDER-2")
    row.hover()
    place = row.bounding_box()

    supervisor.approve(first)
    refund("ORDER-3")
    supervisor.post(f"/approvals/{mine.pk}/extend")
    expect(page.get_by_text("Deadline extended")).to_be_visible()
    page.keyboard.type("typed ")
    expect(note).to_have_value("Half a typed note")
    expect(queue.get_by_role("button", name="1 new")).to_be_visible()
    assert row.bounding_box() == place
    queue.get_by_role("button", name="1 new").click()
    expect(queue.locator("tbody .who a")).to_have_text(["ORDER-2", "ORDER-3", "ORDER-0"])

    page.get_by_role("button", name="Pause updates").click()
    expect(page.get_by_role("button", pressed=True)).to_be_visible()
    supervisor.reject(mine)
    expect(queue.get_by_role("link", name="ORDER-0")).to_be_hidden()
    page.get_by_role("button", name="Approve and run refund").click()
    expect(page.get_by_text("supervisor got there first: rejected")).to_be_visible()
    expect(note).to_have_value("Half a typed note")

    page.goto(f"/desk/{page_of(second)}")
    note.fill("Still mine")
    supervisor.approve(second)
    expect(page.get_by_text("Approved by supervisor")).to_be_visible()
    expect(note).to_have_value("Still mine")


def test_gaps_wrong_clocks_and_deadlines(reviewer, serve, visit):
    page, sockets = visit(serve(), None, reviewer.user), []
    # The socket ends here and not at the server, so every hint is lost.
    page.route_web_socket("**/desk/live**", lambda socket: sockets.append(socket))
    page.clock.install(time=timezone.now() + timedelta(minutes=5))
    page.goto("/desk/")
    wait_until_live(page)
    page.wait_for_load_state("networkidle")

    approval = refund("ORDER-1")
    eventually(lambda: page.clock.fast_forward(16_000) or page.get_by_text("ORDER-1").count())
    expect(page.locator("tbody .countdown")).to_have_text(re.compile(r"^(10:00|[89]:\d\d)$"))

    page.route("**/desk/", lambda route: route.abort())
    sockets[-1].close(code=1000)
    expect(page.get_by_role("alert")).to_contain_text("Offline")
    refund("ORDER-2")
    page.unroute("**/desk/")
    expect(page.get_by_role("link", name="ORDER-2")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()
    assert len(sockets) > 1

    def fail_refetches(route):
        route.fulfill(status=500) if "hx-request" in route.request.headers else route.fallback()

    page.route("**/desk/approvals/**", fail_refetches)
    page.goto(f"/desk/{page_of(approval)}")
    expect(page.get_by_role("alert")).to_contain_text("Could not load")
    page.clock.fast_forward(int((approval.expires_at - timezone.now()).total_seconds() - 55) * 1000)
    expect(page.locator(".deadline")).to_contain_text("Last")
    page.clock.fast_forward(60_000)
    expect(page.locator("#standing").get_by_text("was not carried out")).to_be_visible()
    expect(page.get_by_role("button", name="Approve and")).to_be_disabled()

    page.goto("/desk/")
    wait_until_live(page)
    page.context.clear_cookies()
    sockets[-1].send("changed")
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")


@pytest.fixture
def marked_up(demo, operator, model):
    """A waiting request, with markup in every text that a traveller, model or import gives."""
    Booking.objects.update(surname=MARKUP)
    Flight.objects.update(number=MARKUP[:20])
    Hotel.objects.update(name=MARKUP)
    approval = park(operator, model)
    Message.objects.update(text=MARKUP)
    return approval


def test_every_page_is_accessible_and_keeps_text_as_text(marked_up, supervisor, serve, visit):
    server = serve()
    page = visit(server, "/accounts/login/", supervisor.user)

    def check():
        page.wait_for_load_state()
        page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        check_accessible(page)
        expect(page.locator(".planted")).to_have_count(0)

    check()
    refund(MARKUP, evidence={MARKUP: MARKUP})
    page.goto("/desk/")
    page.get_by_label("Select all").check()
    check()
    page.get_by_role("button", name="Decide together").click()
    expect(page.get_by_role("button", name="Approve 2 for $1,070")).to_be_visible()
    check()
    page.goto(f"/desk/{page_of(marked_up)}")
    expect(page.locator("blockquote")).to_have_text([MARKUP, MARKUP])
    check()
    page.get_by_label("Note").fill(MARKUP)
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Rejected the request for")).to_be_visible()
    page.goto("/desk/cases/")
    check()
    page.goto(f"/desk/cases/{Case.objects.get().pk}/")
    page.get_by_label("Write to the traveller").fill(MARKUP)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Sent to the traveller.")).to_be_visible()
    check()
    expect(page.get_by_label("Write to the traveller")).to_be_empty()
    page.locator("#book-2").click()
    check()

    plain = visit(server, page.url, supervisor.user, java_script_enabled=False)
    plain.get_by_label("The traveller has agreed").check()
    plain.get_by_role("button", name="Confirm and rebook for $710").click()
    assert eventually(charges) == [710]

    for path in ("/desk/insights/", "/desk/?q=nobody", "/nowhere"):
        page.goto(path)
        check()
