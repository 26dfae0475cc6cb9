import re
import socket
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals import decisions, gate
from approvals.actors import TRAVELLER
from approvals.models import Approval, AuditEntry, Delivery, Route
from approvals.notifications import escalation, sending, transports
from approvals.quotes import Quote
from approvals.sweeper import sweep
from rebooking.travel.models import Booking
from tests.support.admin import superuser
from tests.support.api import Api
from tests.support.browser import signed_in
from tests.support.processes import eventually
from tests.support.scripts import rebook
from tests.support.stories import ask, at_once, charges, drain, park

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it.

DESK, BOSS, FLYER = "desk@example.com", "boss@example.com", "flyer@example.com"


@pytest.fixture
def desk(smtp, settings):
    settings.NOTIFY, settings.ESCALATE_TO = [("duty", DESK)], [BOSS]
    return smtp


@pytest.fixture
def flyer(demo):
    Booking.objects.update(email=FLYER)


def request(subject="order-1", **options):
    """A wait for a person, from an agent that has no booking."""
    quote = Quote(subject=subject, amount=Decimal(900), currency="USD")
    with transaction.atomic():
        return gate.request(gate.Call("shop", "refund", {}, **options), quote)


def statuses():
    return sorted(Delivery.objects.values_list("status", flat=True))


def test_with_nothing_configured_a_gated_run_touches_nothing(
    flyer, operator, model, reviewer, clock
):
    with CaptureQueriesContext(connection) as queries:
        approval = park(operator, model)
        clock.shift(400)
        sweep()
        reviewer.approve(approval)
        drain()

    assert charges() == [620]
    assert [q for q in queries if re.search('notifications_|"email" =|escalated', q["sql"])] == []


def test_a_real_server_tells_the_queue_the_supervisors_and_the_traveller(
    smtp, webhook, flyer, serve, operator, model, reviewer, settings
):
    settings.NOTIFY = [("duty", DESK), ("*", webhook.url)]
    approval = park(operator, model)
    server = serve(
        EMAIL_URL=smtp.url,
        EMAIL_FROM="Duty desk <noreply@example.com>",
        NOTIFY=f"duty={DESK} {webhook.url}",
        ESCALATE_TO=BOSS,
        ESCALATE_AFTER_SHARE=0.001,
    )

    eventually(lambda: smtp.to(DESK) and smtp.to(BOSS) and webhook.bodies)
    server.call(reviewer, "POST", f"/approvals/{approval.pk}", {"approved": True})
    [outcome] = eventually(lambda: smtp.to(FLYER))
    server.stop()

    [notice], [posted] = smtp.to(DESK), webhook.bodies
    assert notice["Subject"] == posted["title"] == "Needs a decision: rebook for BK-1002, $620"
    assert notice["From"] == "Duty desk <noreply@example.com>"
    assert f"{server.url}/desk/" in posted["message"]
    assert Booking.objects.get(pk="BK-1002").surname not in posted["message"]
    assert "BK-1002 is rebooked" in outcome.get_content()
    assert "s3cret" not in str([*Delivery.objects.values(), *Route.objects.values()])


def test_a_mail_server_that_hangs_delays_nothing(
    webhook, flyer, serve, operator, model, reviewer, settings
):
    settings.NOTIFY = [("*", DESK), ("*", webhook.url)]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"smtp://127.0.0.1:{silent.getsockname()[1]}"
        server = serve(EMAIL_URL=url, EMAIL_FROM=DESK, NOTIFY=f"{DESK} {webhook.url}")
        approval = park(operator, model)
        silent.settimeout(30)
        with silent.accept()[0]:
            eventually(lambda: webhook.bodies)
            server.call(reviewer, "POST", f"/approvals/{approval.pk}", {"approved": True})
            server.run_until(operator, approval.run_id, "completed")

    assert charges() == [620]


def test_a_link_only_opens_the_page(desk, parked, reviewer):
    sweep()
    [path] = re.findall(r"https://rebook.example.com(\S+)", desk.messages[0].get_content())

    assert Client().get(path).url.startswith("/accounts/login/")
    assert "BK-1002" in signed_in(reviewer.user).get(path).text
    assert Approval.objects.get().is_pending


def test_the_admin_lists_deliveries(desk, parked):
    desk.is_down = True
    sweep()
    page = superuser().get("/admin/notifications/delivery/").text
    assert all(words in page for words in ("BK-1002", DESK, "the mail server failed"))


def test_each_queue_has_its_own_recipients(smtp, settings):
    settings.NOTIFY = [("duty", DESK), ("*", DESK), ("hotels", "hotels@example.com"), ("*", BOSS)]
    request()
    sweep()
    assert sorted(message["To"] for message in smtp.messages) == [BOSS, DESK]


def test_without_named_recipients_the_roles_decide(smtp, clock):
    for name, role, rights in [
        ("desk", "reviewer", {}),
        ("elsewhere", "reviewer", {"queues": ["hotels"]}),
        ("left", "reviewer", {}),
        ("boss", "supervisor", {}),
        ("auditor", "auditor", {}),
    ]:
        user = Api(name, role, **rights).user
        User.objects.filter(pk=user.pk).update(
            email=f"{name}@example.com", is_active=name != "left"
        )
    request()
    sweep()
    clock.shift(301)
    sweep()
    assert [message["To"] for message in smtp.messages] == [DESK, BOSS]


def test_a_change_that_is_undone_tells_nobody(desk):
    with transaction.atomic():
        request()
        assert statuses() == ["waiting"]
        transaction.set_rollback(True)
    assert statuses() == []


def test_a_wait_for_consent_is_not_the_desks(desk, clock):
    approval = request(asks_consent=True)
    clock.shift(400)
    sweep()
    assert desk.messages == []

    decisions.consent(approval.pk, actor=TRAVELLER)
    sweep()
    assert [message["To"] for message in desk.messages] == [DESK]


def test_a_burst_becomes_two_messages(desk, clock, reviewer):
    approvals = []
    for number in range(30):
        approvals.append(request(f"order-{number}"))
        sweep()
    assert len(desk.messages) == 1

    reviewer.reject(approvals[1])
    clock.shift(31)
    sweep()

    _, merged = desk.messages
    assert merged["Subject"] == "Needs a decision: 28 requests"
    assert "And 18 more" in merged.get_content()
    assert statuses() == ["needless"] + ["sent"] * 29


def test_many_senders_send_once(desk):
    request()
    at_once(*[lambda: sending.deliver(transports.MAIL)] * 6)
    assert len(desk.messages) == 1


def test_a_sender_that_died_is_replaced(desk, clock, monkeypatch):
    request()
    with monkeypatch.context() as patch:
        patch.setattr(transports, "_email", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            sending.deliver(transports.MAIL)
    sweep()
    assert desk.messages == []

    clock.shift(sending.LEASE)
    sweep()
    assert len(desk.messages) == 1


def test_failures_are_retried_after_a_pause(desk, webhook, settings, clock, caplog):
    settings.NOTIFY += [("*", webhook.url)]
    desk.is_down, webhook.status = True, 503
    for number in range(5):
        request(f"order-{number}")
    sweep()
    assert all(Delivery.objects.values_list("error", flat=True))
    assert desk.connections == 1
    assert "s3cret" not in caplog.text

    desk.is_down, webhook.status = False, 200
    clock.shift(61)
    sweep()
    assert (len(desk.messages), len(webhook.bodies)) == (1, 1)
    assert statuses() == ["sent"] * 10


def test_one_bad_address_holds_up_no_other(desk, settings, clock):
    desk.answers = {"gone@example.com": "550 No such user", "full@example.com": "452 Later"}
    settings.NOTIFY += [("*", address) for address in [*desk.answers, "a\nb@example.com"]]
    request()
    sweep()
    assert statuses() == ["failed", "failed", "sent", "waiting"]

    desk.answers = {}
    clock.shift(sending.DEFERRAL)
    sweep()
    assert [message["To"] for message in desk.messages] == [DESK, "full@example.com"]


def test_after_a_day_it_gives_up(smtp, flyer, operator, model, clock):
    smtp.is_down = True
    ask(operator, model, rebook("FL-201"), booking="BK-1001")
    sweep()
    assert statuses() == ["waiting"]
    clock.shift(86401)
    sweep()
    assert statuses() == ["failed"]


def test_text_cannot_add_a_header(desk):
    request("<b>é</b>\r\nBcc: thief@example.com")
    sweep()
    [message] = desk.messages
    assert "Bcc" not in message
    assert "<b>é</b> Bcc:" in message["Subject"]


def test_escalation_happens_once_and_decides_nothing(desk, clock, reviewer):
    late, answered = request("late"), request("answered")
    clock.shift(250)
    sweep()
    assert desk.to(BOSS) == []

    clock.shift(51)
    assert set(escalation.unanswered()) == {late.pk, answered.pk}
    reviewer.reject(answered)
    at_once(*[lambda pk=pk: escalation.escalate(pk) for pk in [late.pk, answered.pk] * 3])
    sweep()
    decisions.extend(late.pk, actor=reviewer.actor)
    clock.shift(600)
    sweep()

    assert [m["Subject"] for m in desk.to(BOSS)] == ["Still unanswered: refund for late, $900"]
    assert AuditEntry.objects.filter(action="approval.escalated").count() == 1
    assert Approval.objects.get(pk=late.pk).is_pending


@pytest.mark.parametrize(
    ("ending", "words"), [("rejected", "declined"), ("expired", "Nobody answered")]
)
def test_the_traveller_hears_a_no(smtp, flyer, parked, reviewer, model, clock, ending, words):
    model.will("You are booked!")
    reviewer.reject(parked, note="private") if ending == "rejected" else clock.shift(601)
    sweep()
    drain()
    sweep()

    [message] = smtp.to(FLYER)
    assert words in message.get_content()
    assert not re.search("You are booked!|private", message.get_content())


def test_talk_and_a_booking_without_an_address_send_nothing(smtp, flyer, operator, model):
    ask(operator, model, "Hello.")
    Booking.objects.update(email="")
    ask(operator, model, rebook("FL-201"), booking="BK-1001")
    assert (charges("BK-1001"), statuses()) == ([180], [])
