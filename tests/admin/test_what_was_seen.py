from datetime import timedelta

from django.core.management import call_command
from playwright.sync_api import expect

from approvals.models import AuditEntry
from tests.support.admin import LOG, signed_in, superuser
from tests.support.browser import check_accessible
from tests.support.scripts import rebook
from tests.support.stories import drain, park


def test_an_auditor_sees_what_the_reviewer_saw_until_it_is_erased(
    serve, visit, demo, operator, model, reviewer, clock
):
    site, approval = serve(), park(operator, model, rebook("FL-302"))
    desk = visit(site, f"/desk/approvals/{approval.pk}/", user=reviewer.user)
    with desk.expect_navigation():
        desk.get_by_role("button", name="Approve and rebook").click()
    drain()

    page = visit(site, f"{LOG}run/{approval.run_id}/", user=superuser().user)
    page.get_by_role("link", name="What the reviewer saw").click()
    for shown in ("FL-300", "FL-301", "Please help."):
        expect(page.locator("h2:text('What the reviewer saw') + dl")).to_contain_text(shown)
    check_accessible(page)
    page.close()
    desk.close()

    def exported(kind):
        auditor = signed_in(f"auditor {AuditEntry.objects.count()} {kind}", "auditor")
        return b"".join(auditor.get(f"{LOG}export.{kind}")).decode()

    assert all("Please help." in exported(kind) for kind in ("csv", "jsonl"))
    clock.shift(timedelta(days=30))
    call_command("erase_subjects", "--agent=rebooking", "--subject=BK-1002")
    assert not any("Please help." in exported(kind) for kind in ("csv", "jsonl"))
