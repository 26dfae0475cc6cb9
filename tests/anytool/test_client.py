"""The client package, wired to the site in this process. test_own_agent.py has it on a socket."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import httpx
import pytest
from django.db import connection

from approvals.models import Approval
from rebooking_client import AlreadyCalled, Gate, GateError, NothingDone, Refused
from tests.support import manual
from tests.support.api import Api
from tests.support.stories import at_once


def apart(work):
    """Django's queries may not run on an event loop's thread."""

    def then_close():
        try:
            return work()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(then_close).result()


class Shop:
    def __init__(self, is_async):
        self.is_async, self.user = is_async, Api("payments", "client")
        self.gate = Gate("http://testserver", self.user.token)
        self.gate._options["transport"] = httpx.MockTransport(self.send)
        self.price, self.made, self.busy, self.lose = Decimal("10.50"), [], [], []

    def send(self, request):
        if self.busy:
            return httpx.Response(429, headers={"Retry-After": self.busy.pop(0)})
        path, sent = request.url.path, {k: v for k, v in request.headers.items() if "idem" in k}
        got = apart(lambda: self.user.call(request.method, path, request.content, **sent))
        if self.lose and path.endswith(self.lose[0]):
            raise httpx.ReadError(self.lose.pop(0))
        return httpx.Response(got.status_code, headers=dict(got.headers), content=got.content)

    def quote(self, **arguments):
        return {"amount": self.price, "currency": "USD"}

    def tool(self, outcome=None, **options):
        guard = self.gate.guard(subject="invoice", key="step", quote=self.quote, **options)

        def pay(invoice, step, asker=None):
            self.made.append(invoice)
            if isinstance(outcome, Exception):
                raise outcome
            return outcome

        if not self.is_async:
            return guard(pay)

        @guard
        async def pay_invoice(invoice, step, asker=None):
            return pay(invoice, step)

        return lambda *arguments: asyncio.run(pay_invoice(*arguments))


@pytest.fixture(params=["sync", "async"])
def shop(request, declare):
    [policy] = manual.blocks("own-agent.md", "toml")
    declare(policy if request.param == "async" else policy.replace("pay_invoice", "pay"))
    return Shop(request.param == "async")


def test_a_replay_returns_the_same_value_and_calls_nothing(shop):
    pay = shop.tool({"paid": (Decimal("1.10"), None), "to": "Zoë\0\ud800"}, on_behalf_of="asker")

    values = [pay("INV-1", "étape 1", "ana") for _ in range(2)]

    assert values == [{"paid": ["1.10", None], "to": "Zoë\0\ud800"}] * 2
    with pytest.raises(Refused, match="different call"):
        pay("INV-2", "étape 1", "ana")
    asked = Approval.objects.get()
    assert (shop.made, asked.charged, asked.on_behalf_of) == (["INV-1"], shop.price, "ana")
    assert asked.arguments == {"invoice": "INV-1", "asker": "ana"}


def test_twins_make_one_call(shop):
    pay = shop.tool("Paid.")

    def attempt():
        try:
            return pay("INV-1", "1")
        except AlreadyCalled:
            return "Under way."

    assert "Paid." in at_once(*[attempt] * 4)
    assert shop.made == ["INV-1"]


@pytest.mark.parametrize(
    ("error", "use", "then"),
    [(OSError(), "unknown", AlreadyCalled), (NothingDone("No funds."), "failed", Refused)],
)
def test_a_tools_error_is_reported_and_not_tried_again(shop, error, use, then):
    pay = shop.tool(error)
    for raised in (type(error), then):
        with pytest.raises(raised):
            pay("INV-1", "1")

    assert (shop.made, Approval.objects.get().use) == (["INV-1"], use)


@pytest.mark.parametrize("value", [object(), "x" * 300_000], ids=["not JSON", "too long"])
def test_a_value_that_cannot_be_stored_is_returned_once(shop, value):
    pay = shop.tool(value)

    assert pay("INV-1", "1") is value
    with pytest.raises(AlreadyCalled, match="not stored"):
        pay("INV-1", "1")
    assert (shop.made, Approval.objects.get().use) == (["INV-1"], "done")


def test_a_busy_gate_is_waited_for_and_a_lost_answer_repeats_nothing(shop, monkeypatch):
    waits, pay = [], shop.tool("Paid.")
    monkeypatch.setattr("rebooking_client.protocol.Sleep", lambda s: lambda: waits.append(s))
    shop.busy, shop.lose = ["7"], ["/requests", "/result"]
    assert pay("INV-1", "1") == "Paid."
    assert 7 <= waits[0] < 8

    shop.lose = ["/claim"]
    with pytest.raises(AlreadyCalled):
        pay("INV-2", "2")
    shop.busy = ["3600"]
    with pytest.raises(GateError, match="429"):
        pay("INV-3", "3")
    assert (shop.made, Approval.objects.count()) == (["INV-1"], 2)


def test_a_price_that_rose_during_the_wait_is_asked_again(shop, reviewer):
    shown, shop.price = [], 620

    def park(request):
        shown.append(request["amount"])
        shop.price = 700
        apart(lambda: reviewer.post(f"/approvals/{request['approvalId']}", {"approved": True}))

    shop.tool(park=park)("INV-1", "1")

    assert (shown, shop.made) == ([620, 700], ["INV-1"])


def test_mistakes_are_named_before_anything_is_called(shop):
    with pytest.raises(TypeError, match="no parameter named 'session'"):
        shop.tool(hide=["session"])
    with pytest.raises(ValueError, match="step is empty"):
        shop.tool()("INV-1", "")
    with pytest.raises(TypeError, match="object cannot be sent"):
        shop.tool()("INV-1", "1", object())
    shop.price = -1
    with pytest.raises(GateError, match=r"400\. quote\.amount"):
        shop.tool()("INV-1", "1")

    assert (shop.made, Approval.objects.count()) == ([], 0)
