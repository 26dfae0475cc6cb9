"""Any agent's call at the desk: reading it, editing it, and what else its client did."""

import re

import pytest
from playwright.sync_api import expect

from approvals.desk import readable
from approvals.desk.edit_form import EditForm
from approvals.desk.schemas import Schema
from approvals.models import Approval
from tests.gateway.rig import TOOLS, Shop, Wire, pending
from tests.support.api import Api
from tests.support.browser import check_accessible
from tests.support.desk import Desk, page_of, refund
from tests.support.processes import eventually

SCHEMA = {
    "type": "object",
    "required": ["path", "content"],
    "properties": {
        "path": {"type": "string", "title": "File", "description": "Inside the <b>folder</b>"},
        "content": {"type": "string"},
        "copies": {"type": "integer", "maximum": 5},
        "mode": {"$ref": "#/$defs/Mode", "default": "append"},
        "dryRun": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "edits": {"type": "array", "items": {"properties": {"old": {"title": "Text to find"}}}},
        "label": {"type": "string"},
    },
    "$defs": {"Mode": {"enum": ["append", "replace"]}},
}
AWKWARD = {
    "path": "notes/\u202etxt.sh",
    "content": "\n first\r\nsecond \n",
    "windows": "\r\none\r\ntwo",
    "padded": "\n  text  ",
    "large": 2**63 + 1,
    "whole": 2.0,
    "nothing": None,
    "edits": [{"old": "<script>", "new": ""}],
}


def test_a_reviewer_reads_a_call_and_edits_only_what_they_touch(site, shop, wire, visit, reviewer):
    shop.offer(erase={"inputSchema": SCHEMA, "title": "Erase a file"})
    wire.call("note", customer="C-2", text="called earlier")
    wire.call("erase", customer="C-1", copies=2, label="old", dryRun=True, **AWKWARD)
    first = pending()
    page = visit(site, "/desk/?agent=patient", user=reviewer.user)
    expect(page.get_by_role("heading", name="No matches")).to_be_visible()
    page.get_by_label("Agent").select_option("shop")
    page.get_by_role("link", name="C-1").click()

    listed = page.locator(".arguments").first
    for words in ("File path", "<b>folder</b>", r"notes/\u202etxt.sh", "Text to find", "<script>"):
        expect(listed).to_contain_text(words)
    expect(listed.locator("dd", has_text="default")).to_contain_text("append")
    expect(page.locator("#of-client")).to_contain_text("text: called earlier")
    expect(page.locator("#standing")).not_to_contain_text("No price")
    check_accessible(page)

    page.get_by_role("link", name="Edit the arguments").click()
    copies, save = page.get_by_label("Copies", exact=True), page.get_by_role("button", name="Save")
    page.get_by_label("Mode", exact=True).select_option(label="replace")
    page.get_by_label("Dry run", exact=True).select_option(label="No")
    page.get_by_label("Leave out “Label”").check()
    for typed, fault in (("many", "Give a whole number"), ("9", "greater than the maximum")):
        copies.fill(typed)
        save.click()
        expect(page.get_by_role("alert").filter(has_text=fault)).to_be_visible()
        expect(copies).to_have_value(typed)
    check_accessible(page)
    copies.fill("3")
    save.click()
    expect(page.locator(".arguments dt", has_text="Edited")).to_have_count(3)
    page.get_by_role("button", name="Approve and run erase").click()

    eventually(lambda: shop.ran == ["note", "erase"])
    changed = {"copies": 3, "mode": "replace", "dryRun": False}
    sent = shop.calls[-1]["arguments"]
    assert sent == {"customer": "C-1", **AWKWARD, **changed}
    assert type(sent["whole"]) is type(first.arguments["whole"])
    page.goto(f"/desk/{page_of(first)}edit/")
    expect(page.get_by_text("cannot be edited any more")).to_be_visible()
    page.goto("/desk/insights/?agent=shop")
    expect(page.locator("#tiles")).to_contain_text("1 of 2 requests")
    check_accessible(page)
    page.get_by_role("link", name="patient").click()
    expect(page.locator("#tiles")).to_contain_text("0 of 0 requests")


def test_long_arguments_are_cut_and_every_page_says_so(site, shop, operator, visit, reviewer):
    content = "é line\n" * 100_000 + "THE END"
    Wire(site, operator, "shop").call("erase", content=content, ids=[1] * 50_000, path="/etc/x")
    approval = pending()
    page = visit(site, "/desk/", user=reviewer.user)
    assert len(page.content()) < 50_000
    page.goto(f"/desk/several/?id={approval.pk}")
    expect(page.get_by_text("There is more in its arguments")).to_be_visible()

    page.goto(f"/desk/{page_of(approval)}")
    assert len(page.content()) < 200_000
    expect(page.locator(".arguments").first).to_contain_text("/etc/x")
    for unit in ("characters", "items"):
        expect(page.get_by_text(re.compile(rf"\d,\d+ {unit} are not on this page"))).to_be_visible()
    page.locator("#standing").get_by_role("link", name="Read all of them").click()
    page.wait_for_url("**/arguments/")
    assert content in page.content()

    page.goto(f"/desk/{page_of(approval)}edit/")
    page.get_by_label("Path", exact=True).fill("/tmp/x")
    page.get_by_role("button", name="Save").click()
    edited = eventually(Approval.objects.filter(previous=approval).first)
    assert edited.arguments == {**approval.arguments, "path": "/tmp/x"}


def test_other_queues_stay_hidden_and_a_gate_clients_request_has_no_form(operator, reviewer):
    mine, other, hidden = refund("MINE"), refund("OTHER"), refund("HIDDEN")
    Approval.objects.update(requested_by=operator.user)
    Approval.objects.filter(pk=hidden.pk).update(queue="legal", agent="client:secret")
    desk = Desk(reviewer)

    page = desk.reads(page_of(mine))
    assert other.subject in page
    assert hidden.subject not in page
    assert "Edit the arguments" not in page
    assert "secret" not in desk.reads() + desk.reads("insights/")
    for path in ("arguments/", "edit/"):
        assert desk.get(page_of(hidden) + path).status_code == 404
    auditor = Desk(Api("auditor", "auditor"))
    assert hidden.subject in auditor.reads(page_of(mine))
    assert "client:secret" in auditor.reads()
    assert auditor.get(f"{page_of(mine)}edit/").status_code == 403


@pytest.mark.parametrize("odd", [True, {"$ref": "#"}, {"type": [{}], "enum": 3, "properties": []}])
def test_an_odd_schema_hides_no_argument(odd):
    schema, given = Schema({"properties": {"a": odd}}), {"a": [{"b": 1}], "": "x"}
    assert len(readable.listing(given, schema).items) == 2
    form = EditForm(given, schema)
    assert form.read({"version": form.version}) == given


def test_a_row_can_be_made_wherever_its_arguments_are_cut(empty_database):
    approval = refund()
    for padding in range(12):
        long = {"a": "x" * padding + "😀" * readable.ROOM}
        for arguments in (long, {"a" * padding: [-1.5e-7, True] * readable.ROOM}):
            Approval.objects.update(arguments=arguments)
            (row,) = readable.for_list(Approval.objects.filter(pk=approval.pk))
            assert readable.gist(row.arguments) == readable.gist(arguments)


def test_a_declared_agents_page_asks_its_server_for_the_schema(serve, tmp_path, visit, reviewer):
    shop = Shop(tmp_path)
    shop.file.write_text(f'[agents.shop]\ninstructions = "Help."{TOOLS.replace("NAME", "shop")}')
    shop.offer(
        erase={"inputSchema": {"type": "object", "properties": {"order": {"title": "Sale"}}}}
    )
    approval = refund(tool="erase", amount=None)
    page = visit(serve(AGENTS_FILE=shop.file), None, user=reviewer.user)
    eventually(lambda: "Sale" in page.goto(f"/desk/{page_of(approval)}edit/").text())

    page.get_by_label("Sale order").fill('"ORDER-1, in part"')
    page.get_by_role("button", name="Save").click()
    edited = eventually(Approval.objects.filter(previous=approval).first)
    assert edited.arguments == {"order": "ORDER-1, in part"}
