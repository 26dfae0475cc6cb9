"""The traveller's page in a real browser, on a real server."""

from playwright.sync_api import expect

from tests.chat.travellers import say, sign_in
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
