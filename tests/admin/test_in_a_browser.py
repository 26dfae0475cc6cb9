import csv

from playwright.sync_api import expect

from tests.support.admin import LOG, superuser
from tests.support.browser import check_accessible
from tests.support.stories import drain

MARKUP = "<img src=x onerror=alert(1)> " + "long" * 40


def test_the_admins_pages(serve, visit, parked, reviewer):
    reviewer.approve(parked, note=MARKUP)
    drain()
    page = visit(serve(), LOG, user=superuser().user)
    check_accessible(page)

    page.get_by_label("Reviewer").fill("reviewer")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#entries tbody tr")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert row["note"] == MARKUP

    page.get_by_role("link", name="Timeline").click()
    expect(page.locator("blockquote")).to_have_text(MARKUP)
    check_accessible(page)
    page.get_by_role("link", name="approval.approved").click()
    expect(page.locator("dd.words")).to_have_text(MARKUP)
    check_accessible(page)

    page.goto("/admin/approvals/token/add/")
    page.get_by_label("User").select_option(label="reviewer")
    page.get_by_label("Role").select_option("reviewer")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".secret")).to_contain_text("rbk_")
    check_accessible(page)

    user = f"auth/user/{reviewer.user.pk}/change/"
    for path in ("", "auth/user/", user, "approvals/token/", "approvals/auditentry/?since=x"):
        page.goto(f"/admin/{path}")
        check_accessible(page)
