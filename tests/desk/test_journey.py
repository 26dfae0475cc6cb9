from playwright.sync_api import expect

from tests.support.browser import check_accessible, wait_until_live
from tests.support.processes import eventually
from tests.support.stories import charges, park


def test_a_request_appears_and_is_approved(demo, model, operator, reviewer, serve, visit):
    reviewer.user.set_password("a long password")
    reviewer.user.save()
    page = visit(serve(), "/desk/")
    check_accessible(page)
    page.get_by_label("Username").fill("reviewer")
    page.get_by_label("Password").fill("a long password")
    page.keyboard.press("Enter")
    wait_until_live(page)
    expect(page.get_by_text("Nothing waiting")).to_be_visible()

    park(operator, model)
    page.get_by_role("link", name="Jonas Lindqvist").click()
    page.get_by_role("button", name="Approve and rebook for $620").click()

    assert eventually(charges) == [620]
