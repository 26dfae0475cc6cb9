"""A traveller, in a browser or through the test client, which has no JavaScript."""

import re
from html import unescape

from django.test import Client
from websockets.sync.client import connect

from approvals.models import Approval
from tests.support.browser import wait_until_live
from tests.support.stories import drain

SURNAMES = {"BK-1001": "Okafor", "BK-1002": "Lindqvist", "BK-1003": "Moreau"}


def sign_in(page, ref="BK-1002", surname=None, is_live=True):
    page.get_by_label("Booking reference").fill(ref)
    page.get_by_label("Surname").fill(surname or SURNAMES[ref])
    page.get_by_role("button", name="Find my trip").click()
    if is_live:
        wait_until_live(page)
    return page


def composer(page):
    return page.get_by_role("textbox", name="Message")


def say(page, text):
    composer(page).fill(text)
    page.get_by_role("button", name="Send").click()


def pending():
    return Approval.objects.get(outcome="pending")


class Traveller(Client):
    def __init__(self, ref="BK-1002", surname=None):
        super().__init__()
        response = self.post("/", {"reference": ref, "surname": surname or SURNAMES[ref]})
        assert response.status_code == 302

    def html(self):
        return self.get("/").text

    def reads(self):
        return " ".join(unescape(re.sub("<[^>]+>", "", self.html())).split())

    def last_reply(self):
        replies = re.findall(
            r'class="line reply".*?class="bubble[^>]*>(.*?)</p>', self.html(), re.S
        )
        return unescape(replies[-1])

    def give_ups(self):
        """The same for the buttons that cancel a stay or ask for a refund."""
        return self.cards("give_up")

    def cards(self, field="card"):
        """Each card's token, by its button's words."""
        found = re.findall(rf'name="{field}" value="([^"]+)">(.*?)</button>', self.html())
        return {unescape(re.sub("<[^>]+>", "", label)): token for token, label in found}

    def do(self, path, **fields):
        response = self.post(f"/chat/{path}", fields)
        drain()
        return response

    def tap(self, label):
        return self.do("choose", card=self.cards()[label])

    def listen(self, server):
        cookie = {"Cookie": f"traveller={self.cookies['traveller'].value}"}
        address = server.url.replace("http", "ws") + "/chat/live"
        return connect(address, origin=server.url, additional_headers=cookie)
