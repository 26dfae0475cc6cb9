"""Amounts from arguments, thresholds on them, denials, two people, totals, and acting for one."""

import random
import re
from decimal import Decimal
from functools import partial

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import audit, erasure, gate, policy_history
from approvals.audit import chain
from approvals.models import Approval, AuditDetail, AuditEntry
from approvals.quotes import Quote
from rebooking.travel.models import Change
from tests.support.api import Api
from tests.support.desk import Desk, page_of
from tests.support.scripts import rebook
from tests.support.stories import at_once, drain

PAY = 'effect = "spend"\nreview = "over_limit"\namount_argument = "amount"\n'
WRITE = 'effect = "write"\nreview = "threshold"\n'


class Shop(Api):
    def body(self, subject="C-1", tool="pay", more=(), **arguments):
        return {"tool": tool, "arguments": arguments, "subject": subject, **dict(more)}

    def ask(self, *given, **arguments):
        return self.post("/gate/requests", self.body(*given, **arguments))

    def rule(self, *given, **arguments):
        answer = self.ask(*given, **arguments)
        return "denied" if answer.status_code == 409 else answer.json()["rule"]

    def claim(self, asked):
        body = self.body(asked["subject"], asked["tool"], **asked["arguments"])
        return self.post(f"/gate/requests/{asked['requestId']}/claim", body)

    def report(self, asked, status):
        return self.post(f"/gate/requests/{asked['requestId']}/result", {"status": status})


@pytest.fixture
def shop(declare):
    """`shop(tool, top)` gives a gate client that policy for its tool `pay`, and returns it."""
    client = Shop("shop", "client")

    def install(tool=PAY, top=""):
        limit = 'limit = { amount = 100, currency = "EUR" }'
        declare(f"[clients.shop]\n{limit}\n{top}\n[clients.shop.tools.pay]\n{tool}")
        return client

    return install


def row(asked):
    return Approval.objects.get(pk=asked["approvalId"])


def test_an_amount_is_read_from_its_argument_and_only_a_real_one_passes(shop):
    client = shop(PAY.replace('"amount"', '"lines.0.cents"') + "amount_scale = 100")

    asked = client.ask(lines=[{"cents": 9950}]).json()

    assert (asked["outcome"], asked["amount"], asked["currency"]) == ("auto", 99.5, "EUR")
    assert client.claim(asked).status_code == 200
    client.report(asked, "done")
    assert row(asked).charged == Decimal("99.5")
    assert client.rule(lines=[{"cents": 51}]) == "over_limit"
    for cents in (-1, "5", "lots", True, None, [5], {}, 1e300, 10**40):
        assert client.rule("C-2", lines=[{"cents": cents}]) == "unpriced", cents
    for lines in ([], "x", [5], None):
        assert client.rule("C-2", lines=lines) == "unpriced"


def test_an_argument_never_lowers_a_quote_or_hides_a_currency(shop):
    client = shop(PAY + 'currency_argument = "currency"')
    quote = {"quote": {"amount": 500, "currency": "EUR"}}

    assert client.rule(amount=5, currency="eur") == "within_limit"
    assert client.rule(amount=5, currency="KWD") == "currency"
    assert client.rule(amount=5, currency="coins") == client.rule(amount=5) == "unpriced"
    assert client.ask(more=quote, amount=5, currency="EUR").json()["amount"] == 500


@pytest.mark.parametrize(
    ("test", "passes", "waits", "denied"),
    [
        ("above = 5", [5, 0.1], [6, None, "1"], []),
        ('above = 5, then = "deny"', [5], [None], [5.01, "6", [6]]),
        ('equals = true, then = "deny"', [False], [None], [True, "true", 1]),
        ('allowed = ["a", 1]', ["a", 1.0, ["a", 1]], ["A", True, "1", ["a", "b"], [], None], []),
        ('allowed = ["a"], then = "deny"', ["a"], [], ["b", None, {"a": 1}]),
    ],
)
def test_thresholds_on_an_argument(shop, test, passes, waits, denied):
    client = shop(f'{WRITE}thresholds = [{{ argument = "to.x", {test} }}]')

    for rule, values in {"no_review": passes, "threshold": waits, "denied": denied}.items():
        assert [client.rule(to={"x": value}) for value in values] == [rule] * len(values)


def test_a_denial_is_audited_and_told_and_leaves_nothing_to_approve(shop):
    client = shop('effect = "write"\nreview = "deny"')

    answer = client.ask(more={"onBehalfOf": "ada"}, why="x")

    assert answer.status_code == 409
    assert "nobody can approve" in answer.json()["detail"]
    assert not Approval.objects.exists()
    [entry] = audit.about(["C-1"], "client:shop")
    [values] = audit.values_of([entry])
    assert (entry.action, entry.tool, entry.outcome) == ("call.denied", "pay", "denied")
    assert (values["arguments"], values["on_behalf_of"]) == ({"why": "x"}, "ada")
    assert "ada" not in entry.data
    assert chain.verify().faults == []


def test_a_new_denial_stops_what_waits_and_what_was_allowed(shop, supervisor):
    client = shop()
    allowed, waiting = client.ask(amount=60).json(), client.ask(amount=600).json()
    shop(PAY + 'thresholds = [{ argument = "amount", above = 50, then = "deny" }]')

    assert supervisor.approve(row(waiting)).status_code == 403
    assert "nobody can approve" in Desk(supervisor).reads(page_of(row(waiting)))
    assert client.claim(allowed).status_code == 409
    assert (row(allowed).closed_as, row(waiting).outcome) == ("denied", "pending")


def test_neither_the_packaged_agent_nor_an_edit_gets_round_a_denial(
    parked, use_policy, reviewer, model, operator
):
    deny = '{ argument = "flight_id", equals = "FL-302", then = "deny" }'
    tool = f'effect = "spend"\nreview = "over_limit"\nthresholds = [{deny}]'
    use_policy(f"[tools.rebook]\n{tool}", packaged_tools=False)

    edit = reviewer.edit(parked, **{**parked.arguments, "flight_id": "FL-302"})
    reviewer.reject(parked)
    model.will(rebook("FL-302"))
    drain()

    assert (edit.status_code, "policy denies" in edit.json()["detail"]) == (400, True)
    assert (Approval.objects.get(), Change.objects.count()) == (parked, 0)
    denials = AuditEntry.objects.filter(outcome="denied").order_by("pk")
    assert [(one.action, one.user) for one in denials] == [
        ("edit.denied", reviewer.user),
        ("call.denied", None),
    ]


def test_any_tool_can_need_two_people(shop, reviewer, supervisor):
    client = shop('effect = "write"\nreview = "always"\ntwo_people = true')
    asked = client.ask().json()

    reviewer.approve(row(asked))
    assert (reviewer.approve(row(asked)).status_code, client.claim(asked).status_code) == (409, 409)
    supervisor.approve(row(asked))
    assert client.claim(asked).status_code == 200


def test_thirty_calls_on_thirty_subjects_at_once_stay_within_the_total(shop):
    client = shop(top="total.amount = 500")

    rules = [client.rule("A", amount=99)]
    rules += at_once(*[partial(client.rule, f"C-{n}", amount=99) for n in range(15)])
    rules += [client.rule(f"D-{n}", amount=99) for n in range(14)]

    assert (rules.count("within_limit"), rules.count("over_total")) == (5, 25)
    assert client.rule("E", amount=5) == "within_limit"
    quote = Quote(subject="F", amount=None, currency="EUR")
    assert gate.preview("client:shop", "F", [("pay", quote, {"amount": 1})])[0].rule == "over_total"


def test_the_total_is_what_the_requests_add_up_to_as_calls_fail_and_policies_change(shop, clock):
    chance, now, live, outcomes = random.Random(1), 0, {}, []

    for window in (1000, 0, 1000, 5000, None, 300):
        seconds = f", window_seconds = {window}" if window else ""
        total = "" if window == 0 else f"total = {{ amount = 150{seconds} }}"
        client = shop(top=f"claim_seconds = 1e6\n{total}")
        policy_history.record_all()
        for _ in range(12):
            clock.shift(step := chance.choice([0, 170, 310]))
            now += step
            spent = sum(one["amount"] for at, one in live.values() if now - at < (window or 1e9))
            amount = chance.randint(5, 60)

            asked = client.ask(f"C-{len(outcomes)}", amount=amount).json()

            assert asked["outcome"] == ("auto" if not total or spent + amount <= 150 else "pending")
            outcomes.append(asked["outcome"])
            if asked["outcome"] == "auto":
                live[asked["requestId"]] = (now, asked)
            if live and chance.random() < 0.3:
                _, failing = live.pop(chance.choice(list(live)[-4:]))
                client.claim(failing)
                assert client.report(failing, "failed").status_code == 200

    assert min(outcomes.count("auto"), outcomes.count("pending")) > 10


def test_a_policy_without_a_total_never_touches_one(shop):
    def statements(client):
        with CaptureQueriesContext(connection) as made:
            client.ask(amount=1)
        return [one["sql"] for one in made if "agenttotal" in one["sql"]]

    assert not statements(shop())
    assert statements(shop(top="total.amount = 500"))


def test_the_person_acted_for_is_shown_and_cannot_decide(shop, reviewer, supervisor):
    client = shop()
    supervisor.user.email = "Ada@Example.com"
    supervisor.user.save()
    by_name = row(client.ask(more={"onBehalfOf": " Reviewer "}, amount=600).json())
    by_mail = row(client.ask("C-2", more={"onBehalfOf": "ada@example.COM"}, amount=600).json())

    assert "On behalf of Reviewer" in Desk(supervisor).reads(page_of(by_name))
    mine = Desk(supervisor).reads(view="mine")
    assert ("C-1" in mine, "C-2" in mine) == (True, False)
    for person, theirs in ((reviewer, by_name), (supervisor, by_mail)):
        assert (person.approve(theirs).status_code, person.reject(theirs).status_code) == (403, 403)
    assert supervisor.approve(by_name).status_code == reviewer.approve(by_mail).status_code == 200
    assert client.ask(more={"onBehalfOf": "a\nb"}).status_code == 400


def test_a_run_names_its_person_in_each_revision_until_that_is_erased(
    demo, model, operator, reviewer, supervisor
):
    model.will(rebook("FL-301"))
    body = {"message": "Help", "bookingRef": "BK-1002", "onBehalfOf": "supervisor"}
    run = operator.post("/runs", body).json()
    drain()
    first = Approval.objects.get()
    reviewer.edit(first, **{**first.arguments, "flight_id": "FL-302"})
    other = {**body, "conversationId": run["conversationId"], "onBehalfOf": "reviewer"}

    assert operator.post("/runs", other).status_code == 409
    asked = operator.run(run)["pendingApproval"]
    assert (asked["rule"], asked["onBehalfOf"]) == ("edited", "supervisor")
    assert supervisor.approve(row(asked)).status_code == 403
    erasure.erase_words("rebooking", ["BK-1002"], [first.budget])
    assert not Approval.objects.exclude(on_behalf_of="").exists()
    assert not AuditDetail.objects.filter(values__contains="supervisor").exists()


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        (PAY.replace('"amount"', '"a..b"'), "amount_argument"),
        (PAY + "amount_scale = 0", "amount_scale"),
        ('effect = "write"\nreview = "always"\namount_argument = "a"', 'needs effect = "spend"'),
        ('effect = "spend"\nreview = "always"\namount_scale = 100', "need amount_argument"),
        ('effect = "write"\nreview = "never"\ntwo_people = true', "two_people needs"),
        (WRITE + "thresholds = [{ above = 1 }]", "one of fact and argument"),
        (WRITE + 'thresholds = [{ argument = "a", allowed = [] }]', "allowed"),
    ],
)
def test_a_faulty_key_is_named(shop, tool, cause):
    with pytest.raises(ImproperlyConfigured, match=re.escape(cause)):
        shop(tool)
    shop()
