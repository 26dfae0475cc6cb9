"""The traveller's page in a real browser, on a real server."""

from playwright.sync_api import expect

from tests.chat.travellers import composer, pending, say, sign_in
from tests.support.browser import wait_until_live
from tests.support.stories import charges, flights


def test_one_is_rebooked_at_once_and_one_after_review(demo, reviewer, serve, visit):
    server = serve()
    desk = visit(server, "/desk/", user=reviewer.user)
    wait_until_live(desk)

    ada = sign_in(visit(server, "/"), "BK-1001")
    ada.get_by_role("button", name="Book FL-201").click()
    expect(ada.locator("#trip")).to_contain_text("FL-201")
    assert (flights("BK-1001"), charges("BK-1001")) == (["FL-201"], [180])

    jonas = sign_in(visit(server, "/"), "BK-1002")
    say(jonas, "The cheapest flight, please")
    jonas.get_by_role("button", name="Confirm").click()
    expect(jonas.get_by_role("heading", name="A person is reviewing this")).to_be_visible()
    assert charges() == []

    desk.get_by_role("link", name="Jonas Lindqvist").click()
    desk.get_by_role("button", name="Approve and rebook for $620").click()
    expect(jonas.locator("#trip")).to_contain_text("FL-301")
    assert (flights(), charges()) == (["FL-301"], [620])


def test_the_journey_works_by_keyboard_alone(demo, serve, visit):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(20):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    page = visit(serve(), "/")
    tab_to(page.get_by_label("Booking reference"))
    page.keyboard.type("BK-1001")
    tab_to(page.get_by_label("Surname"))
    page.keyboard.type("Okafor\n")
    wait_until_live(page)
    tab_to(composer(page))
    page.keyboard.type("The cheapest\n")
    expect(page.locator("#announcer")).to_contain_text("Shall we book this?")
    expect(composer(page)).to_be_focused()
    tab_to(page.get_by_role("button", name="Confirm"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Flight booked")
    expect(page.locator("#next")).to_be_focused()
    assert flights("BK-1001") == ["FL-201"]


def test_it_works_without_javascript(demo, reviewer, serve, visit):
    page = sign_in(visit(serve(), "/", java_script_enabled=False), is_live=False)
    say(page, "The cheapest flight, please")
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("button", name="Withdraw request")).to_be_visible()
    reviewer.approve(pending())
    page.get_by_role("link", name="Check for news").click()
    expect(page.locator("#trip")).to_contain_text("FL-301")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Find your trip")).to_be_visible()


def test_the_desk_can_be_tried_in_the_same_browser(demo, reviewer, serve, visit):
    reviewer.user.set_password("a long password")
    reviewer.user.save()
    page = sign_in(visit(serve(), "/"))
    other = page.context.new_page()
    other.goto("/desk/")
    other.get_by_label("Username").fill("reviewer")
    other.get_by_label("Password").fill("a long password")
    other.keyboard.press("Enter")
    wait_until_live(other)

    page.get_by_role("button", name="Request FL-301").click()
    expect(other.get_by_role("link", name="Jonas Lindqvist")).to_be_visible()

    other.goto("/")
    other.get_by_role("button", name="Sign out").click()
    expect(page.locator("#trouble")).to_contain_text("You are signed out")
    expect(page.locator("#live")).to_have_attribute("data-state", "apart")
