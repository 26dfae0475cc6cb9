import re
from decimal import Decimal
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured

from approvals import gate, policy
from approvals.quotes import Quote
from tests.support.processes import manage

SPEND = '[tools.pay]\neffect = "spend"\n'
WRITE = '[tools.pay]\neffect = "write"\n'
RISK = 'review = "threshold"\nthresholds = [{fact = "risk", above = 0.7, queue = "compliance"}]'


@pytest.fixture(autouse=True)
def bank_follows_the_policy_file(monkeypatch):
    monkeypatch.setattr(policy, "packaged", {*policy.packaged, "bank"})


def ask_gate(amount=10, **facts):
    quote = Quote(subject="A-1", amount=amount, currency="USD", facts=facts)
    return gate.request(gate.Call("bank", "pay", {}), quote)


@pytest.mark.parametrize(
    ("text", "amount", "facts", "outcome", "rule"),
    [
        ("", 0, {}, "pending", "unlisted"),
        (SPEND + 'review = "always"', 1, {}, "pending", "always"),
        (SPEND + 'review = "over_limit"', None, {}, "pending", "unpriced"),
        (WRITE + 'review = "never"', None, {}, "auto", "no_review"),
        (SPEND + 'review = "afterwards"\nreversible = true', 300, {}, "auto", "afterwards"),
        (SPEND + 'review = "afterwards"\nreversible = true', 301, {}, "pending", "over_limit"),
        (SPEND + RISK, 10, {"risk": 0.7}, "auto", "within_limit"),
        (SPEND + RISK, 10, {"risk": 0.71}, "pending", "threshold"),
        (SPEND + RISK, 10, {"risk": "low"}, "pending", "threshold"),
        (SPEND + RISK, 10, {}, "pending", "threshold"),
        (SPEND + RISK, 301, {"risk": 0}, "pending", "over_limit"),
        (
            "two_people_above = 5\n" + SPEND + 'review = "over_limit"',
            6,
            {},
            "pending",
            "two_people",
        ),
    ],
)
def test_verdicts(use_policy, text, amount, facts, outcome, rule):
    use_policy(text)

    approval = ask_gate(amount, **facts)

    assert (approval.outcome, approval.rule) == (outcome, rule)
    assert approval.reason.endswith(".")


def test_a_threshold_chooses_the_queue_and_a_tool_its_deadline(use_policy):
    use_policy(SPEND + "deadline_seconds = 30\n" + RISK)

    approval = ask_gate(risk=0.9)

    assert (approval.queue, approval.reason) == ("compliance", "The risk is 0.9, above 0.7.")
    assert (approval.expires_at - approval.waiting_since).total_seconds() == 30


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SPEND + 'reveiw = "always"', "tools.pay.reveiw: unknown key"),
        ("limt.amount = 5", "limt: unknown key"),
        ("limit.amount = -1", "limit.amount"),
        ("limit.amount = nan", "limit.amount"),
        ('limit.currency = "dollars"', "ISO 4217"),
        (SPEND + 'review = "afterwards"', "needs reversible = true"),
        (SPEND + 'review = "never"', "the limit bounds all spending"),
        (SPEND + 'review = "threshold"', "at least one"),
        (SPEND + 'review = "threshold"\nthresholds = [{fact = "risk"}]', "exactly one"),
        ("[tools.pay", "line 1"),
    ],
)
def test_a_faulty_policy_names_its_fault(use_policy, text, cause):
    use_policy(text)

    with pytest.raises(ImproperlyConfigured, match=re.escape(cause)):
        policy.current()


def test_a_faulty_policy_stops_start_up(tmp_path):
    (tmp_path / "policy.toml").write_text("limt = 5")

    result = manage("sweep_approvals", "--once", POLICY_FILE=tmp_path / "policy.toml")

    assert result.returncode == 1
    assert "limt: unknown key" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_file_saved_by_notepad_reads_like_a_clean_one(tmp_path):
    (tmp_path / "policy.toml").write_bytes(b"\xef\xbb\xbf[limit]\r\namount = 99.99\r\n")

    assert policy.load(tmp_path / "policy.toml").limit.amount == Decimal("99.99")


def test_the_manuals_example_is_a_valid_policy(use_policy):
    page = (Path(__file__).parents[2] / "docs" / "policy.md").read_text()
    use_policy(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1], packaged_tools=False)

    assert policy.current().tool("rebook").thresholds


@pytest.mark.parametrize(("packaged", "rule"), [(set(), "within_limit"), ({"bank"}, "unlisted")])
def test_the_policy_file_serves_gate_clients_unless_an_agent_is_packaged(
    db, monkeypatch, packaged, rule
):
    monkeypatch.setattr(policy, "packaged", packaged)
    quote = Quote(subject="A-1", amount=10, currency="USD")

    assert gate.request(gate.Call("client:shop", "rebook", {}), quote).rule == rule


def test_with_no_policy_file_a_person_sees_every_call(db, settings):
    settings.POLICY_FILE = None
    policy.current.cache_clear()
    quote = Quote(subject="A-1", amount=10, currency="USD")

    assert gate.request(gate.Call("bank", "rebook", {}), quote).rule == "unlisted"
