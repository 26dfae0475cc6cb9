"""In a real browser, every click acts on what its page showed, or says what changed."""

import re
from itertools import pairwise

from django.conf import settings
from playwright.sync_api import expect

from approvals.models import Approval, AuditEntry, Case
from rebooking.travel.models import Flight
from tests.support.api import Api
from tests.support.browser import check_accessible, wait_until_live
from tests.support.desk import page_of, refund
from tests.support.processes import eventually
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, charges, drain, park


def tick(page, *names):
    for name in names:
        page.get_by_label(f"Select {name}", exact=True).check()


def ticked(page):
    return page.locator("tbody tr:has(:checked) .who a")


def press(page, *keys):
    wait_until_live(page)
    for key in keys:
        page.keyboard.press(key)


def need_two_people(*approvals):
    Approval.objects.filter(pk__in=[one.pk for one in approvals]).update(needs_two=True)


def approved():
    return set(Approval.objects.filter(outcome="approved").values_list("subject", flat=True))


def test_ticks_stay_with_their_requests(reviewer, supervisor, serve, visit):
    requests = [refund(f"ORDER-{number}") for number in range(1, 9)]
    chosen = ["ORDER-3", "ORDER-4", "ORDER-5"]
    server = serve()
    for scripts in (False, True):
        page = visit(server, "/desk/", reviewer.user, java_script_enabled=scripts)
        tick(page, *chosen)
        page.get_by_role("button", name="Decide together").click()
        expect(page.get_by_role("button", name="Approve 3")).to_be_visible()
        supervisor.reject(requests.pop(0))
        page.go_back()
        expect(ticked(page)).to_have_text(chosen if scripts else [])

    page.get_by_role("link", name="ORDER-6").click()
    press(page, "Escape")
    expect(ticked(page)).to_have_text(chosen)

    wait_until_live(page)
    page.get_by_role("button", name="Pause updates").click()
    expect(page.get_by_role("button", pressed=True)).to_be_visible()
    page.get_by_role("searchbox").fill("order-7")
    expect(page.locator("tbody .who a")).to_have_text(["ORDER-7"])
    tick(page, "all")
    expect(page.get_by_text("4 selected, 3 not in this list")).to_be_visible()

    press(page, "d")
    expect(page.get_by_role("button", name="Approve 4")).to_be_visible()
    page.go_back()
    press(page, "j", "a")
    expect(page.get_by_label("Note")).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Approved 4 requests")).to_be_visible()
    assert approved() == {*chosen, "ORDER-7"}
    expect(page.get_by_role("button", name="Decide together")).to_be_hidden()


def test_focus_and_news_stay_in_reach(reviewer, supervisor, serve, visit):
    requests = [refund(f"ORDER-{number:02}") for number in range(20)]
    need_two_people(requests[0])
    page = visit(serve(), "/desk/", reviewer.user)
    press(page, "j", "a")
    expect(page.get_by_label("Note")).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("now needs a second person")).to_be_visible()
    expect(page.get_by_role("link", name="ORDER-01")).to_be_focused()

    supervisor.reject(requests[1])
    expect(page.get_by_role("link", name="ORDER-01")).to_be_hidden()
    expect(page.get_by_role("link", name="ORDER-02")).to_be_focused()

    tick(page, "ORDER-19")
    refund("ORDER-20")
    expect(page.get_by_role("button", name="1 new")).to_be_in_viewport(ratio=1)

    page.goto("/desk/insights/")
    labels = page.locator(".axis.each span").evaluate_all(
        """spans => spans.map(span => {
            const text = new Range();
            text.selectNodeContents(span);
            return text.getBoundingClientRect().toJSON();
        })"""
    )
    assert min(second["left"] - first["right"] for first, second in pairwise(labels)) >= 4


def test_a_first_approval_never_becomes_the_final_one(reviewer, supervisor, serve, visit):
    alone, together, live = (refund(f"ORDER-{number}") for number in range(3))
    need_two_people(alone, together, live)
    page = visit(
        server := serve(), f"/desk/{page_of(alone)}", reviewer.user, java_script_enabled=False
    )
    page.get_by_label("Note").fill("Looks fair")
    supervisor.approve(alone)
    page.get_by_role("button", name="Give the first of two approvals").click()
    page.wait_for_load_state()
    assert not approved()
    expect(page.get_by_role("alert").first).to_contain_text("you have not approved it")
    expect(page.get_by_label("Note")).to_have_value("Looks fair")
    page.get_by_role("button", name="Approve and run refund").click()
    assert eventually(approved) == {"ORDER-0"}

    page.goto(f"/desk/several/?id={together.pk}")
    supervisor.approve(together)
    page.get_by_role("button", name="Approve 1, and buy nothing now").click()
    expect(page.get_by_role("button", name="Approve 1 for $450")).to_be_visible()

    page = visit(server, f"/desk/{page_of(live)}", reviewer.user)
    press(page, "a")
    supervisor.approve(live)
    expect(page.get_by_role("button", name="Approve and run refund")).to_be_visible()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("This request has just changed")).to_be_visible()
    assert approved() == {"ORDER-0"}


def test_rows_totals_and_results_carry_the_warnings(demo, operator, model, reviewer, serve, visit):
    Flight.objects.filter(pk__in=["FL-201", "FL-401"]).update(price=400)
    gone = park(operator, model)
    dearer = park(operator, model, rebook("FL-201"), booking="BK-1001")
    fine = park(operator, model, rebook("FL-401"), booking="BK-1003")
    need_two_people(refund("ORDER-1"))
    server = serve()
    early = visit(server, f"/desk/{page_of(dearer)}", reviewer.user, java_script_enabled=False)
    Flight.objects.filter(pk="FL-301").update(status="cancelled")
    Flight.objects.filter(pk="FL-201").update(price=480)
    warnings = ("FL-301 is cancelled", "It now costs $480", "It needs two people")

    early.get_by_role("button", name="Approve and rebook for $400").click()
    expect(early.get_by_role("alert").first).to_contain_text("It now costs $480")
    assert not approved()

    page = visit(server, "/desk/", reviewer.user)
    expect(page.locator("tbody .warning")).to_contain_text(warnings)
    check_accessible(page)
    tick(page, "all")
    page.get_by_role("button", name="Decide together").click()
    expect(page.locator(".lines .warning")).to_contain_text(warnings)
    expect(page.locator("#decide")).to_contain_text("No longer available: 1")
    check_accessible(page)
    page.get_by_role("button", name="Approve 4, and buy 1 for $400").click()
    expect(page.locator(".flashes p")).to_have_text(
        [
            re.compile(r"Jonas Lindqvist\. .* nothing is bought"),
            re.compile(r"Ada Okafor\. .* a new request"),
            "Approved the request for Inès Moreau.",
            re.compile(r"ORDER-1\. It now needs a second person"),
        ]
    )
    assert eventually(lambda: charges(fine.subject)) == [400]
    assert charges(gone.subject) == charges(dearer.subject) == []


def test_what_the_reviewer_saw_outlasts_the_decision(demo, operator, model, reviewer, serve, visit):
    approval = park(operator, model, rebook("FL-302"))
    conversation = operator.run(approval.run_id)["conversationId"]
    server = serve()
    page = visit(server, f"/desk/{page_of(approval)}", reviewer.user)
    page.get_by_label("Note").fill("Calling the gate")
    page.get_by_role("button", name="Extend").click()
    expect(page.get_by_role("button", name="(1 left)")).to_be_visible()
    assert AuditEntry.objects.get(action="approval.extended").detail.note == "Calling the gate"
    expect(page.get_by_label("Note")).to_be_empty()

    page = visit(server, page.url, reviewer.user, java_script_enabled=False)
    operator.say("My sister may drive me instead", conversation=conversation)
    page.get_by_role("button", name="Approve and").click()
    expect(page.locator("#standing")).to_contain_text("has written since: “My sister may drive")
    assert not approved()
    Flight.objects.filter(pk="FL-301").update(price=900)
    page.get_by_role("button", name="Approve and").click()
    assert eventually(charges) == [710]

    page = visit(server, f"/desk/{page_of(approval)}", Api("auditor", "auditor").user)
    saw = page.locator("section", has_text="What reviewer saw")
    for part in ("FL-300", "cancelled", "$620 · $90 cheaper", "Please help.", "My sister"):
        expect(saw).to_contain_text(part)
    check_accessible(page)
    expect(page.get_by_role("link", name="Audit log", exact=True)).to_be_visible()
    page.get_by_role("link", name="This request in the audit log").click()
    expect(page.get_by_text("approval.extended")).to_be_visible()


def test_a_queue_is_private_and_must_have_a_reviewer(
    demo, use_policy, operator, model, reviewer, supervisor, serve, visit
):
    use_policy(
        '[tools.rebook]\neffect = "spend"\nreview = "over_limit"\n'
        '[tools.add_hotel]\neffect = "spend"\nreview = "over_limit"\nqueue = "hotels"\n'
        '[tools.lookup_booking]\neffect = "read"\nreview = "never"\n'
        '[tools.search_alternatives]\neffect = "read"\nreview = "never"',
        packaged_tools=False,
    )
    run = ask(operator, model, rebook("FL-301"), add_hotel("HTL-JFK", nights=2))
    reviewer.reject(Approval.objects.get(), note="Suspected fraud")
    drain()
    hotel = Approval.objects.get(run_id=run["runId"], tool="add_hotel")
    supervisor.reject(hotel, note="No rooms on us")
    drain()

    server = serve(POLICY_FILE=str(settings.POLICY_FILE))
    page = visit(server, "/desk/", supervisor.user)
    expect(page.get_by_text("No reviewer has the hotels queue")).to_be_visible()
    hotels = visit(server, None, Api("porter", "reviewer", queues=["hotels"]).user)
    page.reload()
    expect(page.get_by_text("No reviewer has")).to_have_count(0)

    for path in (f"/desk/{page_of(hotel)}", f"/desk/cases/{Case.objects.get().pk}/"):
        for reader, sees_all in ((page, True), (hotels, False)):
            reader.goto(path)
            assert "No rooms on us" in reader.content()
            assert ("Suspected fraud" in reader.content()) == sees_all
