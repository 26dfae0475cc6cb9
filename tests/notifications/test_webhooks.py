"""Events, against real receivers that verify them with the Standard Webhooks library."""

import threading
from contextlib import closing
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone
from standardwebhooks import Webhook

from approvals import gate, sweeper
from approvals.models import Approval, Case, Delivery
from approvals.notifications import config, webhooks
from approvals.quotes import Quote
from tests.support.admin import superuser
from tests.support.api import Api
from tests.support.processes import eventually, manage
from tests.support.stored import everything

SECRET, NEW_SECRET = (f"whsec_{letter * 32}" for letter in "ab")


class Receiver(ThreadingHTTPServer):
    """`tries` has the id and the event of each post. It answers `status(event)`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tries, self.status, self.secret = [], lambda event: 204, SECRET
        self.url = f"http://127.0.0.1:{self.server_port}/zzpath"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def told(self, field="subject"):
        return [(event["type"], event["data"].get(field)) for _, event in self.tries]

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        event = Webhook(self.server.secret).verify(body, dict(self.headers))
        self.server.tries.append((self.headers["webhook-id"], event))
        if status := self.server.status(event):
            self.send_response(status)
            self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver(settings):
    with closing(Receiver()) as server:
        settings.WEBHOOKS, settings.WEBHOOK_SECRET = [server.url], SECRET
        yield server


@pytest.fixture
def program():
    return Api("payments", "client")


def call_for(subject):
    return {"tool": "pay", "arguments": {"to": subject}, "subject": subject}


def ask(program, subject="Zoë"):
    return Approval.objects.get(
        pk=program.post("/gate/requests", call_for(subject)).json()["approvalId"]
    )


def test_each_change_is_one_event_that_says_how_things_stood_then(receiver, program, supervisor):
    approval = ask(program)
    [listed] = supervisor.get("/approvals").json()
    supervisor.approve(approval)
    program.post(f"/gate/requests/{approval.call_id}/claim", call_for("Zoë"))
    program.post(f"/gate/requests/{approval.call_id}/result", {"status": "unknown"})
    sweeper.sweep()

    assert receiver.told("outcome") == [
        ("approval.requested", "pending"),
        ("approval.approved", "approved"),
        ("call.started", "approved"),
        ("call.unknown", "approved"),
        ("case.opened", None),
    ]
    first, *_, case = (event for _, event in receiver.tries)
    assert (list(first), first["data"]) == (["type", "timestamp", "data"], listed)
    assert case["data"]["caseId"] == str(Case.objects.get().pk)
    assert case["data"]["causes"][0]["approvalId"] == str(approval.pk)
    assert "zzpath" not in everything()

    ask(program, "straight after")
    sweeper.sweep()
    assert len({event_id for event_id, _ in receiver.tries}) == 6


def test_a_change_that_is_undone_leaves_no_event(receiver):
    quote = Quote(subject="undone", amount=None, currency="USD")
    with transaction.atomic():
        gate.request(gate.Call("client:payments", "pay", {}), quote)
        assert Delivery.objects.count() == 1
        transaction.set_rollback(True)

    assert not Delivery.objects.exists()


@pytest.mark.parametrize("status", [503, 500, 429, 302, None])
def test_retries_keep_the_id_and_the_order(receiver, program, clock, settings, status):
    ask(program, "first"), ask(program, "second")
    receiver.status = lambda event: status
    sweeper.sweep()
    settings.WEBHOOK_SECRET, receiver.secret = f"{SECRET} {NEW_SECRET}", NEW_SECRET
    receiver.status = lambda event: 200
    clock.shift(400)  # A signature made at the first try would be refused by now.
    sweeper.sweep()

    assert [subject for _, subject in receiver.told()] == ["first", "first", "second"]
    assert receiver.tries[0] == receiver.tries[1]


def test_an_event_that_a_receiver_always_fails_on_lets_the_others_by(receiver, program, clock):
    ask(program, "poison"), ask(program, "next")
    receiver.status = lambda event: 500 if event["data"]["subject"] == "poison" else 200
    clock.shift(webhooks.FIRST_IN_LINE + timedelta(seconds=1))
    sweeper.sweep()

    states = Delivery.objects.values_list("subject", "status")
    assert dict(states) == {"poison": "waiting", "next": "sent"}


def test_events_are_sent_again_from_the_admin_and_erased_with_their_subject(
    receiver, program, supervisor, clock
):
    approval = ask(program, "zzsubject")
    supervisor.approve(approval)
    receiver.status = lambda event: 401 if event["type"] == "approval.approved" else 200
    sweeper.sweep()
    root, page = superuser(), "/admin/approvals/delivery/"
    assert "approval.approved" in root.get(f"{page}?status__exact=failed").text

    receiver.status = lambda event: 200
    every = list(Delivery.objects.values_list("pk", flat=True))
    root.post(page, {"action": "send_again", "_selected_action": every})
    sweeper.sweep()
    assert receiver.tries[2:] == receiver.tries[:2]

    program.post(f"/gate/requests/{approval.call_id}/claim", call_for("zzsubject"))
    program.post(f"/gate/requests/{approval.call_id}/result", {"status": "done"})
    clock.shift(timedelta(days=3))
    call_command("erase_subjects", f"--before={timezone.now().date()}")
    assert "zzsubject" not in everything()


def test_receivers_that_hang_delay_neither_another_nor_mail(receiver, smtp, program, serve):
    answer = threading.Event()
    with closing(Receiver()) as hung:
        hung.status = lambda event: answer.wait(60) and 200
        urls = [f"{hung.url}/{number}" for number in range(3)]
        mail = {"EMAIL_URL": smtp.url, "EMAIL_FROM": "a@example.com", "NOTIFY": "b@example.com"}
        try:
            site = serve(WEBHOOKS=" ".join([*urls, receiver.url]), WEBHOOK_SECRET=SECRET, **mail)
            for subject in ("first", "second"):
                site.call(program, "POST", "/gate/requests", call_for(subject))
            eventually(lambda: len(receiver.tries) == 2 and len(hung.tries) == 3 and smtp.messages)
            assert not Delivery.objects.exclude(error="").exists()  # No try has timed out yet.
        finally:
            answer.set()
        eventually(lambda: len(hung.tries) == 6)


def test_a_receiver_has_a_deadline(receiver, program, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.2)
    over = threading.Event()
    receiver.status = lambda event: over.wait(60) and None
    ask(program)
    sweeper.sweep()
    over.set()

    assert Delivery.objects.get().error == "the receiver did not answer in 0.2 seconds"


@pytest.mark.parametrize(
    ("urls", "secret", "fault"),
    [
        ("https://a.example", "", "WEBHOOK_SECRET must be set"),
        ("https://a.example", "a" * 32, "WEBHOOK_SECRET must be whsec_"),
        ("https://a.example", "whsec_c2hvcnQ=", "at least 16"),
        ("https://a.example", f"{SECRET}a", "base64"),
        ("https://a.example b.example/hook", SECRET, "entry 2"),
        ("https://a.example/,https://b.example/", SECRET, "with spaces"),
    ],
)
def test_faulty_settings_are_refused(urls, secret, fault):
    with pytest.raises(ValueError, match=fault):
        config.check_webhooks(urls, secret)


def test_a_malformed_secret_stops_start_up_and_is_not_shown():
    done = manage("check", WEBHOOK_SECRET=f"{SECRET}!")

    assert done.returncode == 1
    assert "WEBHOOK_SECRET must be whsec_" in done.stderr
    assert SECRET not in done.stderr
    assert "Traceback" not in done.stderr
