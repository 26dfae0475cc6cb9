"""An open page, on a phone with a bad connection."""

import time_machine
from playwright.sync_api import expect

from agent.models import Message
from approvals import expiry
from rebooking.chat import actions
from tests.chat.travellers import composer, pending, say, sign_in
from tests.support.browser import wait_until_live
from tests.support.processes import eventually
from tests.support.stories import charges


def staff_write(page, text):
    chat = actions.conversation_of("BK-1002")
    Message.objects.create(conversation=chat, speaker="staff", text=text)
    page.evaluate("htmx.trigger('#live', 'refetch')")
    expect(page.get_by_role("log")).to_contain_text(text)


def sent():
    return list(
        Message.objects.filter(speaker="traveller").order_by("pk").values_list("text", flat=True)
    )


def test_an_expiry_in_another_process_and_a_decision_while_offline_reach_the_page(
    demo, reviewer, serve, visit
):
    """The page polls less often than `expect` waits, so only its socket can bring the news."""
    page = sign_in(visit(serve(), "/"))
    page.get_by_role("button", name="Request FL-301").click()
    expect(page.get_by_role("button", name="Withdraw request")).to_be_visible()
    # Only this process is past the deadline, so the server cannot be the one to expire it.
    with time_machine.travel(pending().expires_at):
        assert expiry.expire(pending().pk)
    expect(page.get_by_role("log")).to_contain_text("Nobody answered")
    expect(page.locator("#trip")).to_contain_text("Cancelled")
    assert charges() == []

    page.get_by_role("button", name="Request FL-302").click()
    expect(page.get_by_role("button", name="Withdraw request")).to_be_visible()
    page.context.set_offline(True)
    expect(page.locator("#trouble")).to_contain_text("Reconnecting")
    reviewer.approve(pending())
    eventually(charges)
    page.context.set_offline(False)
    wait_until_live(page)
    expect(page.locator("#trip")).to_contain_text("FL-302")
    expect(page.locator("#trouble")).to_be_empty()


def test_a_draft_and_the_readers_place_survive_and_nothing_is_sent_twice(demo, serve, visit):
    page = sign_in(visit(serve(), "/", viewport={"width": 320, "height": 480}))
    composer(page).fill("Half a thought")
    page.reload()
    expect(composer(page)).to_have_value("Half a thought")

    composer(page).press("Home")
    page.evaluate("scrollTo(0, 0)")
    staff_write(page, "We are looking. " * 20)
    page.keyboard.type("1. ")
    expect(composer(page)).to_have_value("1. Half a thought")
    assert page.evaluate("scrollY") == 0
    page.get_by_role("button", name="New message").click()
    expect(page.get_by_text("We are looking.")).to_be_in_viewport()
    page.evaluate("scrollTo(0, 1e6)")
    staff_write(page, "Still looking.")
    expect(page.get_by_text("Still looking.")).to_be_in_viewport()

    held = []
    page.route("**/chat/send*", lambda route: held.append(route))
    say(page, "Never arrives")
    expect(page.locator("#sending")).to_contain_text("Never arrives")
    expect(composer(page)).to_be_empty()
    page.reload()
    expect(composer(page)).to_have_value("Never arrives")
    assert sent() == []

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/?booking=*", lambda route: route.abort())
    page.route("**/chat/send*", lose_the_answer)
    for _ in range(2):
        with page.expect_event("requestfailed", lambda request: request.method == "POST"):
            say(page, "Arrives unanswered")
        expect(composer(page)).to_have_value("Arrives unanswered")
    page.unroute_all()
    expect(page.get_by_role("log")).to_contain_text("Arrives unanswered")
    expect(composer(page)).to_have_value("")
    assert sent() == ["Arrives unanswered"]


def test_what_a_busy_server_turns_away_is_sent_again_once_and_without_a_socket(demo, serve, visit):
    page, tries = visit(serve(), "/"), []

    def busy_twice(route):
        tries.append(route.request.post_data)
        if len(tries) % 3:
            route.fulfill(status=429, headers={"X-Waiting-Line": "1", "Retry-After": "1"})
        else:
            route.continue_()

    page.route_web_socket("**/chat/live*", lambda socket: socket.close())
    page.route("**/chat/{choose,send}*", busy_twice)
    sign_in(page, is_live=False)
    page.get_by_role("button", name="Request FL-301").click()
    expect(page.locator("#trouble")).to_contain_text("you are in line")
    page.get_by_role("button", name="Request FL-302").click()
    expect(page.get_by_role("button", name="Withdraw request")).to_be_visible()
    expect(page.locator("#trouble")).to_be_empty()
    assert (pending().offer_id, len(tries), len(set(tries))) == ("FL-301", 3, 1)

    say(page, "Thank you")
    expect(page.locator("#trouble")).to_contain_text("you are in line")
    expect(page.locator("#sending")).to_contain_text("Thank you")
    expect(page.get_by_role("log")).to_contain_text("Thank you")
    expect(composer(page)).to_be_empty()
    assert sent()[1:] == ["Thank you"]
