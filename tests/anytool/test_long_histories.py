"""The gate keeps a running total for each subject, and does not read its history."""

import random

import pytest

from approvals.models import Approval
from tests.support.api import Api

POLICY = """
[clients.payments]
limit.amount = 100
{window}
tools.pay = {{ effect = "spend", review = "over_limit" }}
"""


def call(amount, **quote):
    quote = {"amount": amount, "currency": "USD", **quote}
    return {"tool": "pay", "arguments": {}, "subject": "ACME", "quote": quote}


def carry_out(program, asked, body, status="done"):
    path = f"/gate/requests/{asked['requestId']}"
    assert program.post(f"{path}/claim", body).status_code == 200
    assert program.post(f"{path}/result", {"status": status}).status_code == 200


@pytest.mark.parametrize("window", ["", "limit.window_seconds = 86400"])
def test_a_call_loads_no_more_requests_than_the_second_did(declare, monkeypatch, window):
    declare(POLICY.format(window=window))
    program, loads, loaded = Api("payments", "client"), [], []
    make = Approval.__init__
    monkeypatch.setattr(Approval, "__init__", lambda *a, **k: loaded.append(make(*a, **k)))

    for number in range(12):
        loaded.clear()
        body = call(1, replaces=[f"invoice {number}"])
        carry_out(program, program.post("/gate/requests", body).json(), body)
        loads.append(len(loaded))

    assert loads[-1] == loads[1] > 0
    assert program.post("/gate/requests", call(1, replaces=["invoice 0"])).status_code == 409


def test_the_total_is_what_the_requests_add_up_to_as_the_window_moves_and_changes(declare, clock):
    program, chance = Api("payments", "client"), random.Random(1)
    now, charges, outcomes = 0, [], []

    for window in (1000, 5000, None, 300):
        declare(POLICY.format(window=f"limit.window_seconds = {window}" if window else ""))
        for _ in range(20):
            clock.shift(step := chance.choice([0, 170, 610]))
            now += step
            spent = sum(paid for at, paid in charges if not window or at > now - window)
            amount = chance.randint(5, 45)

            asked = program.post("/gate/requests", call(amount)).json()

            assert asked["outcome"] == ("auto" if spent + amount <= 100 else "pending")
            outcomes.append(asked["outcome"])
            if asked["outcome"] == "auto":
                paid, status = amount - chance.choice([0, 3]), chance.choice(["done", "failed"])
                carry_out(program, asked, call(paid), status)
                charges.append((now, paid if status == "done" else 0))

    assert min(outcomes.count("auto"), outcomes.count("pending")) > 10
