"""Deliveries that fail, against a real mail server and a real webhook."""

import re
from contextlib import closing
from decimal import Decimal

import pytest
from django.db import transaction
from playwright.sync_api import expect
from pydantic import AnyUrl

from approvals import gate
from approvals.models import Delivery
from approvals.notifications import config, sending
from approvals.quotes import Quote
from rebooking.travel.models import Booking
from tests.support.admin import press, superuser
from tests.support.browser import check_accessible
from tests.support.processes import eventually
from tests.support.receivers import MailServer, Webhook
from tests.support.scripts import rebook
from tests.support.stories import ask

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it.

LIST = "/admin/approvals/delivery/"
WRONG, RIGHT = "flyer@exmaple.com", "flyer@example.com"


@pytest.fixture
def smtp(settings, demo):
    with closing(MailServer()) as server:
        settings.MAILERS = {"default": config.mailer(AnyUrl(server.url))}
        server.answers = {WRONG: "550 No such user"}
        Booking.objects.update(email=WRONG)
        yield server


@pytest.fixture
def discord(settings, monkeypatch):
    """Apprise's own Discord client, talking to a receiver on this machine."""
    from apprise import Apprise

    url = f"discord://{'1' * 18}/{'t' * 64}"
    with closing(Webhook()) as server:
        local = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(type(Apprise.instantiate(url)), "notify_url", local)
        settings.NOTIFY = [("*", url)]
        settings.SITE_URL = "https://rebooking.operations.example.com"
        yield server


def deliver():
    for route_id in set(Delivery.objects.values_list("route_id", flat=True)):
        sending.deliver(route_id)


def request(count):
    for number in range(count):
        quote = Quote(subject=f"order-{number}", amount=Decimal(900), currency="USD")
        with transaction.atomic():
            gate.request(gate.Call("shop", "refund", {}), quote)


def send_all_again(client):
    every = list(Delivery.objects.values_list("pk", flat=True))
    return client.post(LIST, {"action": "send_again", "_selected_action": every}, follow=True).text


def test_a_refused_mail_is_found_and_sent_again(smtp, serve, visit, operator, model):
    ask(operator, model, rebook("FL-201"), booking="BK-1001")
    deliver()
    server = serve(EMAIL_URL=smtp.url, EMAIL_FROM="desk@example.com")
    page = visit(server, f"{LIST}?q=BK-1002", user=superuser().user)
    rows = page.locator("#result_list tbody tr")
    assert rows.count() == 0
    page.locator("#searchbar").fill("bk-1001")
    press(page, "Search")
    assert rows.count() == 1
    expect(rows).to_contain_text("the mail server refused the address (550)")
    check_accessible(page)

    Booking.objects.update(email=RIGHT)
    for report in ("To be sent again: 1.", "Left alone"):
        page.locator(".action-select").check()
        page.get_by_label("Action:").select_option("send_again")
        press(page, "Run")
        expect(page.locator(".messagelist")).to_contain_text(report)
        eventually(lambda: Delivery.objects.get().status == "sent")
    [mail] = smtp.messages
    assert (mail["To"], mail["Subject"]) == (RIGHT, "News of your booking BK-1001")


def test_old_news_is_not_sent_again(smtp, operator, model):
    ask(operator, model, rebook("FL-201"), booking="BK-1001")
    deliver()
    Booking.objects.update(email=RIGHT)
    first = Delivery.objects.get()
    Delivery.objects.create(
        route_id=first.route_id,
        topic=first.topic,
        agent=first.agent,
        subject=first.subject,
        run_id=first.run_id,
        address=RIGHT,
    )
    deliver()

    assert "No longer needed: 1." in send_all_again(superuser())
    assert sorted(Delivery.objects.values_list("status", flat=True)) == ["needless", "sent"]


def test_a_burst_fits_discord(discord):
    request(12)
    deliver()

    [body] = discord.bodies
    links = re.findall(r"/desk/approvals/[\w-]{36}/", body["content"])
    assert 5 <= len(links) < 10
    assert f"And {12 - len(links)} more" in body["content"]


@pytest.mark.parametrize(
    ("status", "state", "words"),
    [(404, "failed", "404 Not Found"), (503, "waiting", "503 Service Unavailable")],
)
def test_a_refusal_is_final_and_an_outage_is_not(discord, status, state, words):
    discord.status = status
    request(1)
    deliver()

    assert Delivery.objects.get().status == state
    assert words in superuser().get(LIST).text


def test_a_refused_request_can_be_sent_again(discord):
    discord.status = 401
    request(1)
    deliver()
    discord.status = 200

    assert "To be sent again: 1." in send_all_again(superuser())
    deliver()
    assert len(discord.bodies) == 1
