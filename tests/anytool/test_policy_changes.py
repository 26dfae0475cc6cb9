"""A policy's history, and replaying a draft."""

import json
import os
import random
import subprocess
import sys
from functools import partial
from io import StringIO
from pathlib import Path

import httpx
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from approvals import decisions, erasure, policy, policy_history
from approvals.audit import chain
from approvals.models import Approval, AuditEntry, Budget
from approvals.policy_history import ensure_recorded
from approvals.replay import drafts
from tests.anytool.test_policy_keys import Shop, row
from tests.support import manual
from tests.support.browser import check_accessible
from tests.support.desk import Desk, page_of
from tests.support.processes import MANAGE, manage
from tests.support.stories import at_once

[POLICY] = manual.blocks("policy-changes.md", "toml")
LOOSER = POLICY.replace("amount = 100", "amount = 500")


@pytest.fixture
def refund(declare):
    declare(POLICY)
    shop = Shop("shop", "client")

    def ask(subject, amount):
        return shop.ask(subject, "refund", amount=amount).json()

    ask.shop = shop
    return ask


@pytest.fixture
def replay(tmp_path):
    def run(text, *options):
        (tmp_path / "draft.toml").write_text(text)
        call_command("replay_policy", tmp_path / "draft.toml", *options, stdout=(out := StringIO()))
        return out.getvalue().splitlines()

    return run


def recorded(agent):
    entries = AuditEntry.objects.filter(action="policy.changed").order_by("pk")
    return [data for one in entries if (data := json.loads(one.data))["agent"] == agent]


def test_each_policy_is_recorded_once_with_its_differences(declare, settings):
    for text in (POLICY, f"# A comment\n{POLICY.replace('100', '100.00')}", LOOSER, POLICY, ""):
        declare(text)
        at_once(*[policy_history.record_all] * 4)
    settings.APPROVAL_LIMIT = 5000
    policy.current.cache_clear()
    policy_history.record_all()

    first, raised, back, removed, *_ = recorded("client:shop")
    assert first["changes"]["tools.refund.review"] == {"from": None, "to": '"over_limit"'}
    assert [raised["changes"]] == [*map(json.loads, manual.blocks("policy-changes.md", "json"))]
    assert first["version"] == raised["previous"] == back["version"] != raised["version"]
    assert removed["changes"]["tools.refund.review"]["to"] is None
    _, by_setting = recorded("rebooking")
    assert by_setting["changes"] == {"limit.amount": {"from": "300", "to": "5000"}}
    assert chain.verify().faults == []


def test_an_agents_history_has_where_its_prices_and_subjects_come_from(declare, supervisor):
    text = """[agents.till]
    gateway = true
    subject_argument = "customer"
    servers = { a.command = ["a"], b.command = ["b"] }
    tools.pay = { effect = "spend", review = "over_limit", server = "a", quote = "price" }"""
    moved = text.replace('server = "a"', 'server = "b"').replace("price", "guess")
    for one in (text, moved.replace("customer", "order")):
        declare(one)
        policy_history.record_all()

    assert recorded("till")[-1]["changes"] == {
        "subject_argument": {"from": '"customer"', "to": '"order"'},
        "tools.pay.quote": {"from": '"price"', "to": '"guess"'},
        "tools.pay.server": {"from": '"a"', "to": '"b"'},
    }
    shown = Desk(supervisor).get("policy/?agent=till").context["draft"]
    assert drafts.read(shown, "till")["till"].version == policy.of("till").version


def test_a_verdict_names_a_version_that_is_on_record(refund, reviewer, monkeypatch):
    monkeypatch.setattr(policy_history, "ensure_recorded", ensure_recorded)
    monkeypatch.setattr(policy_history, "_recorded", set())

    asked = refund("A", 600)
    with CaptureQueriesContext(connection) as later:
        refund("B", 5)

    [entry] = recorded("client:shop")
    assert asked["policyVersion"] == entry["version"]
    assert entry["version"] in Desk(reviewer).reads(page_of(row(asked)))
    assert entry["version"] in AuditEntry.objects.get(action="approval.requested").data
    assert not [one for one in later if "policychange" in one["sql"]]


def test_the_policy_in_force_changes_nothing_whatever_people_did(
    refund, declare, replay, supervisor, clock
):
    text = POLICY.replace('"USD" }', '"USD", window_seconds = 900 }\nclaim_seconds = 1e6')
    text = text.replace("claim_", "total = { amount = 170, window_seconds = 700 }\nclaim_")
    declare(text := text + 'thresholds = [{ argument = "amount", above = 130, then = "deny" }]')
    chance, unclaimed = random.Random(3), []
    override = {"durationSeconds": 500, "agent": "client:shop"}
    acts = [
        partial(supervisor.call, "PUT", "/controls/pause"),
        *[partial(supervisor.call, "DELETE", "/controls/pause")] * 4,
        partial(supervisor.call, "PUT", "/controls/override", {**override, "limit": 400}),
        partial(supervisor.call, "PUT", "/controls/override", {**override, "limit": 20}),
        *[partial(decisions.lift, "client:shop", one, actor=supervisor.actor) for one in "ABCD"],
    ]
    for _ in range(80):
        clock.shift(chance.choice([1, 60, 200]))
        asked = refund(chance.choice("ABCD"), chance.choice([10, 30, 50, 70, 120, 140]))
        if asked.get("outcome") == "auto":
            unclaimed.append(asked)
        elif asked.get("outcome") and chance.random() < 0.3:
            supervisor.reject(row(asked))
        if unclaimed and chance.random() < 0.15:
            refund.shop.claim(failing := unclaimed.pop())
            refund.shop.report(failing, "failed")
        if chance.random() < 0.5:
            chance.choice(acts)()

    rules = set(Approval.objects.values_list("rule", flat=True))
    assert rules >= {"within_limit", "over_limit", "over_total", "rejected_before", "paused"}
    count = Approval.objects.count() + AuditEntry.objects.filter(action="call.denied").count()
    assert replay(text)[-1].startswith(f"{count} requests, 0 would change")


def test_a_replay_keeps_running_totals_and_writes_nothing(refund, replay, reviewer, clock):
    refund("A", 90)
    clock.shift(3 * 86400)
    today = refund("A", 400)["requestedAt"][:10]
    refund("A", 10)
    refund("A", 10)
    reviewer.reject(rejected := row(refund("B", 300)))
    refund("C", 200)
    erasure.anonymise(Budget.objects.get(subject="C"))

    with CaptureQueriesContext(connection) as made:
        lines = replay(LOOSER, "--since", today, "--agent", "shop")

    # A's 90 and 400 leave room for one 10 of the two, as its 90 alone did.
    assert lines[-1] == (
        "4 requests, 2 would change: 2 more would go through ($700), 1 of which a person rejected."
    )
    assert lines[-4] == "REJECTED by a person, would go through: 1 ($300)"
    assert str(rejected.pk) in lines[-3]
    assert lines[-2].endswith("erased: 1")
    assert not [one for one in made if one["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    tighter = replay(LOOSER.replace("500", "495"))
    assert "Went through, would wait for a person: 1 ($10)" in tighter
    two = replay(POLICY.replace("limit =", "two_people_above = 350\nlimit ="))
    assert "Waited for a person, would wait for two people: 1 ($400)" in two


def test_a_draft_reads_the_amount_its_own_way(refund, replay):
    policy_history.record_all()
    refund("A", 5000)

    assert "1 more would go through ($50)" in replay(POLICY + "amount_scale = 100")[-1]


def test_a_replay_begins_with_what_the_draft_changes_or_leaves_out(refund, replay):
    lines = replay("limit.amount = 500", "--agent", "shop")

    assert lines[1] == "  limit.amount: from 100 to 500"
    assert '  tools.refund.review: from "over_limit" to unset' in lines
    assert len(replay(POLICY)) == 1


def test_a_lone_policy_is_for_the_packaged_agent(parked, replay, settings):
    packaged = settings.POLICY_FILE.read_text()

    assert replay(f"\ufefflimit.amount = 620\n{packaged}")[-1].startswith("1 requests, 1 would")
    assert replay(f"limit.amount = 619\n{packaged}")[-1].startswith("1 requests, 0 would")


def test_the_keys_of_a_policy_read_back_as_the_same_policy(declare):
    tool = """{ effect = "write", review = "threshold", thresholds = [
        { argument = "a", allowed = ["é \\" \\n", 1.50, false] },
        { fact = "b", equals = false }] }"""
    declare(f'[clients.shop]\ntotal.amount = 0\ntools."a.b c" = {tool}')
    rules = policy.of("client:shop")

    [again] = drafts.read("\n".join(map(" = ".join, rules.flattened.items())), "shop").values()

    assert again.model_dump() == rules.model_dump()


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("limt.amount = 5", [], "limt: unknown key"),
        ("[tools.pay", [], "not valid TOML"),
        (POLICY.replace("review", "reveiw"), [], "clients.shop.tools.refund.reveiw"),
        (POLICY, ["--agent", "bank"], "no agent bank. The draft declares: client:shop"),
        ("", ["--agent", "bank"], "no agent bank"),
        ("", ["--since", "Monday"], "not a date"),
    ],
)
def test_a_broken_draft_is_refused_with_its_cause(replay, text, options, cause):
    with pytest.raises(CommandError, match=cause):
        replay(text, *options)


def test_the_how_to_without_the_airline(serve, tmp_path):
    (tmp_path / "agents.toml").write_text(POLICY)
    (tmp_path / "manage.py").symlink_to(MANAGE)
    site = {"TRAVEL": "false", "DATA_DIR": str(tmp_path / "data"), "DATABASE_URL": ""}
    site |= {"AGENTS_FILE": str(tmp_path / "agents.toml")}
    server = serve(**site)

    def post(role, path, body):
        if role not in tokens:
            name = {"client": "shop"}.get(role, role)
            tokens[role] = manage("issue_token", name, "--role", role, **site).stdout.split()[-1]
        bearer = {"Authorization": f"Bearer {tokens[role]}"}
        return httpx.post(server.url + path, json=body, headers=bearer).raise_for_status().json()

    tokens = {}
    for subject, amount in zip("ABCDE", (20, 60, 900, 300, 400), strict=True):
        call = {"tool": "refund", "subject": subject, "arguments": {"amount": amount}}
        asked = post("client", "/gate/requests", call)
    post("reviewer", f"/approvals/{asked['approvalId']}", {"approved": False})
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    said = subprocess.check_output(
        ["sh", "-ec", *manual.blocks("policy-changes.md", "sh")],
        env={**os.environ, **site, "PATH": path, "DJANGO_SETTINGS_MODULE": "rebooking.settings"},
        cwd=tmp_path,
        text=True,
    )

    assert said.endswith(*manual.blocks("policy-changes.md", "text"))
    assert asked["approvalId"] in said


def test_a_supervisor_follows_insights_to_a_draft_and_sees_what_it_lets_through(
    refund, declare, reviewer, supervisor, serve, visit, settings
):
    declare(POLICY.replace("100", "50"))
    policy_history.record_all()
    declare(POLICY)
    for number in range(19):
        reviewer.approve(row(refund(f"C-{number}", 200)))
    reviewer.reject(row(refund("<b>Z</b>", 450)), note="Refunded twice already")
    assert Desk(reviewer).get("policy/").status_code == 403
    page = visit(serve(AGENTS_FILE=settings.AGENTS_FILE), "/desk/insights/", supervisor.user)

    expect(page.locator("#needless-waits")).to_contain_text("19 of 20 approved")
    check_accessible(page)
    page.get_by_role("link", name="Try a looser policy").click()
    expect(page.locator("#versions")).to_contain_text("limit.amount from 50 to 100")
    draft = page.get_by_label("Policy, as TOML")
    in_force = draft.input_value()
    draft.fill(broken := in_force.replace("limit.amount", "limit.amont"))
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("main [role=alert]")).to_contain_text("limit.amont: unknown key")
    expect(draft).to_have_value(broken)
    draft.fill(in_force.replace("amount = 100", "amount = 500"))
    page.get_by_role("button", name="Replay").click()

    expect(page.locator(".tiles")).to_contain_text("More would go through20$4,250")
    expect(page.locator("#rejected")).to_contain_text("Refunded twice already")
    page.get_by_text("Waited for a person, would go through").click()
    check_accessible(page)
    page.locator("#rejected").get_by_role("link", name="refund for <b>Z</b>").click()
    expect(page.locator("#standing")).to_contain_text("Rejected")
    assert len(recorded("client:shop")) == 2
    reviewer.reject(row(refund("Y", 450)))
    assert "Nearly always approved" not in Desk(supervisor).reads("insights/")
