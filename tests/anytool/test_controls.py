"""The supervisor's controls and reviewers' ceilings, on a site with several agents."""

import pytest
from playwright.sync_api import expect

from approvals.models import Approval
from tests.support.api import Api
from tests.support.browser import check_accessible
from tests.support.desk import Desk

AGENTS = """
[clients.dollars]
limit = { amount = 100, currency = "USD" }
tools.pay = { effect = "spend", review = "over_limit" }
tools.rename = { effect = "write", review = "always" }

[clients.euros]
limit = { amount = 100, currency = "EUR" }
two_people_above = 1000
tools.pay = { effect = "spend", review = "over_limit" }
"""


@pytest.fixture
def ask(declare):
    """A gate client's request, each on a subject of its own."""
    declare(AGENTS)

    def request(client, amount, tool="pay"):
        quote = {"amount": amount, "currency": "EUR" if client == "euros" else "USD"}
        subject = f"INV-{Approval.objects.count()}"
        body = {"tool": tool, "arguments": {}, "subject": subject, "quote": quote}
        answer = Api(client, "client").post("/gate/requests", body)
        return Approval.objects.get(pk=answer.json()["approvalId"])

    return request


def override(supervisor, seconds=600, **terms):
    return supervisor.call("PUT", "/controls/override", {"durationSeconds": seconds, **terms})


def test_the_cap_is_on_every_agents_spending(ask, supervisor):
    override(supervisor, cap=150)

    rules = [ask("dollars", amount).rule for amount in (99, 99, 51, 1)]

    assert rules == ["within_limit", "cap", "within_limit", "cap"]


def test_a_price_that_cannot_be_counted_in_the_cap_waits(ask, supervisor):
    assert ask("euros", 1).outcome == "auto"
    override(supervisor, cap=150)

    assert ask("euros", 1).rule == "cap"


def test_a_lower_limit_binds_everyone(ask, supervisor):
    override(supervisor, limit=50)

    assert [ask("dollars", 50).rule, ask("dollars", 51).rule] == ["within_limit", "over_limit"]
    assert ask("euros", 1).rule == "currency"


def test_a_higher_limit_is_for_the_agent_that_it_names(ask, supervisor):
    assert override(supervisor, limit=900, agent="nobody").status_code == 400
    override(supervisor, limit=900, agent="client:euros")

    assert ask("euros", 900).outcome == "auto"
    assert [ask("dollars", 100).outcome, ask("dollars", 101).outcome] == ["auto", "pending"]


def test_each_part_of_an_override_lasts_until_its_own_end(ask, supervisor, clock):
    override(supervisor, 3600, cap=150, limit=200)
    ask("dollars", 99)

    now = override(supervisor, 60, limit=700).json()["override"]
    assert (now["limit"], now["cap"], now["reserved"]) == (700, 150, 99)
    page = Desk(supervisor).reads("insights/")
    assert "Up to $700 for each booking" in page
    assert "Up to $100 for each subject" in page

    clock.shift(61)
    now = supervisor.get("/controls").json()["override"]
    assert (now["limit"], now["cap"]) == (None, 150)
    assert ask("dollars", 99).rule == "cap"


def test_an_old_insights_page_undoes_nothing(ask, supervisor, serve, visit, settings):
    colleague = Api("colleague", "supervisor")
    server = serve(AGENTS_FILE=str(settings.AGENTS_FILE))
    page = visit(server, "/desk/insights/", user=supervisor.user)
    page.get_by_label("Cap").fill("5000")
    override(colleague, cap=50)

    page.get_by_role("button", name="Apply").click()

    expect(page.get_by_text("another supervisor acted")).to_be_visible()
    expect(page.get_by_label("Cap")).to_have_value("5000")
    assert colleague.get("/controls").json()["override"]["cap"] == 50
    check_accessible(page)

    page.get_by_label("Limit", exact=True).fill("700")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("Up to $700 for each booking")).to_be_visible()
    assert colleague.get("/controls").json()["override"]["cap"] == 5000
    expect(page.get_by_text("client:euros: Every purchase waits")).to_be_visible()


@pytest.mark.parametrize(("do", "part"), [("resume", "paused"), ("end", "override")])
def test_an_old_page_ends_nothing_that_it_did_not_show(supervisor, do, part):
    desk, colleague = Desk(supervisor), Api("colleague", "supervisor")

    def seen():
        return desk.get("insights/").text.partition('name="seen" value="')[2].partition('"')[0]

    def tighten():
        colleague.call("PUT", "/controls/pause")
        override(colleague, cap=50)

    tighten()
    earlier = seen()
    tighten()

    assert desk.post("insights/", do=do, seen=earlier).status_code == 409
    assert colleague.get("/controls").json()[part]
    desk.post("insights/", do=do, seen=seen())
    assert not colleague.get("/controls").json()[part]


def test_a_ceiling_for_each_currency(ask):
    dollars_only = Api("first", "reviewer", ceiling=700)
    both = Api("second", "reviewer", ceiling="700, 500 EUR")

    assert dollars_only.approve(ask("euros", 500)).status_code == 403
    assert both.approve(ask("euros", 501)).status_code == 403
    assert both.approve(ask("euros", 500)).json()["outcome"] == "approved"
    assert both.approve(ask("dollars", 700)).json()["outcome"] == "approved"


def test_no_ceiling_is_needed_where_nothing_is_spent(ask):
    junior = Api("junior", "reviewer", ceiling=1)

    assert junior.approve(ask("dollars", None, "rename")).status_code == 200
    for tool in ("pay", "unlisted"):
        assert junior.approve(ask("dollars", None, tool)).status_code == 403


def test_an_approval_does_only_what_it_says(ask, reviewer, supervisor):
    large = ask("euros", 2000)

    assert reviewer.approve(large, final=True).status_code == 409
    assert reviewer.approve(large, final=False).json()["outcome"] == "pending"
    assert supervisor.approve(large, final=False).status_code == 409
    assert supervisor.get(f"/approvals/{large.pk}").json()["awaitsFirstApproval"] is False
    assert supervisor.approve(large, final=True).json()["outcome"] == "approved"
