"""A traveller, through the test client or in a browser."""

from tests.support.browser import wait_until_live

SURNAMES = {"BK-1001": "Okafor", "BK-1002": "Lindqvist", "BK-1003": "Moreau"}


def sign_in(page, ref="BK-1002", surname=None, is_live=True):
    page.get_by_label("Booking reference").fill(ref)
    page.get_by_label("Surname").fill(surname or SURNAMES[ref])
    page.get_by_role("button", name="Find my trip").click()
    if is_live:
        wait_until_live(page)
    return page


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.get_by_role("button", name="Send").click()
