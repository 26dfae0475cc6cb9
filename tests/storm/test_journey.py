"""A whole storm in a real browser, with a real mail server."""

import re
from contextlib import closing
from urllib.parse import urlsplit

from playwright.sync_api import expect

from approvals.models import Approval
from rebooking.travel.models import Change
from tests.support import admin
from tests.support.browser import check_accessible, wait_until_live
from tests.support.processes import eventually
from tests.support.receivers import MailServer
from tests.support.stories import flights
from tests.travel.world import SAMPLES

NOTE = "<img src=x> Rings back at six"


def upload(page, kind):
    page.goto(f"/admin/travel/{kind}/")
    page.get_by_role("link", name="Import").click()
    page.locator("[type=file]").set_input_files(SAMPLES / f"{kind}s.csv")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import this file").click()
    expect(page.get_by_role("heading", name="Imported", exact=True)).to_be_visible()


def carry_out_a_plan(page, mode):
    page.get_by_label(mode).check()
    page.get_by_role("button", name="Work out the plan").click()
    approve = page.get_by_role("button", name=re.compile(r"Approve and go ahead for \$"))
    expect(approve).to_be_visible()
    expect(page.get_by_role("heading", name="Against first come, first served")).to_be_visible()
    check_accessible(page)
    page.get_by_role("link", name="Need more time?").click()
    expect(page).to_have_url(re.compile("/desk/approvals/"))
    check_accessible(page)
    page.goto("/desk/plans/")
    check_accessible(page)
    page.locator("main a[href^='/desk/plans/']:not([href*=new])").first.click()
    wait_until_live(page)
    approve.click()
    expect(page.locator("#standing .badge")).to_have_text("Done")
    page.get_by_role("link", name="See the board").click()
    wait_until_live(page)


def test_from_an_import_to_an_empty_board_and_from_the_mail_to_a_new_flight(serve, visit):
    with closing(MailServer()) as smtp:
        server = serve(EMAIL_URL=smtp.url, EMAIL_FROM="desk@example.com", NOTIFY_MERGE_SECONDS=1)
        boss = admin.signed_in("boss", "supervisor", is_staff=True, is_superuser=True)
        page = visit(server, None, user=boss.user)
        upload(page, "flight")
        upload(page, "booking")
        page.goto("/desk/")
        expect(page.get_by_text("7 passengers are stranded")).to_be_visible()
        page.get_by_role("link", name="Open the board").click()
        check_accessible(page)

        page.get_by_role("link", name="LHR–BER").click()
        check_accessible(page)
        page.get_by_role("link", name="Tell these travellers").click()
        check_accessible(page)
        assert not smtp.messages
        page.get_by_role("button", name="Mail 1 booking").click()
        expect(page.locator("#stage-told")).to_contain_text("3")

        page.get_by_label("Select ZZ40").check()
        page.get_by_role("button", name="Plan for these flights").click()
        check_accessible(page)
        carry_out_a_plan(page, "Offer each a seat")
        expect(page.locator("#stage-offered")).to_contain_text("4")
        page.get_by_role("link", name="Plan for everyone").click()
        carry_out_a_plan(page, "Rebook everyone")
        expect(page.locator("#stage-rebooked")).to_contain_text("3")

        # One has no address, and so rings the desk.
        page.get_by_role("link", name="Bookings").click()
        page.get_by_role("searchbox").fill("yilmaz")
        expect(page.get_by_role("link", name="Emre Yılmaz")).to_be_visible()
        check_accessible(page)
        page.get_by_role("link", name="Emre Yılmaz").click()
        check_accessible(page)
        page.get_by_role("button", name="Help this traveller").click()
        page.get_by_label("For whoever has this case next").fill(NOTE)
        page.get_by_role("button", name="Add to the notes").click()
        expect(page.locator("#notes")).to_contain_text(NOTE)
        page.goto(f"/desk/approvals/{Approval.objects.get(subject='R8C3VF').pk}/")
        page.get_by_role("button", name="Record that the traveller agrees").click()
        page.goto("/desk/board/")
        wait_until_live(page)

        def held():
            bodies = (mail.get_content() for mail in smtp.to("p2h6wn@example.com"))
            return next((body for body in bodies if "We are holding 3 seats" in body), None)

        link = urlsplit(re.search(r"http\S+/trip/\S+", eventually(held, 90))[0]).path
        phone = visit(server, link, viewport={"width": 390, "height": 800})
        wait_until_live(phone)
        assert not Change.objects.filter(booking="P2H6WN").exists()
        phone.locator("[id^=confirm-]").click()
        expect(phone.get_by_text("Rebooked", exact=True)).to_be_visible()
        assert flights("P2H6WN") == [Approval.objects.get(subject="P2H6WN").offer_id]
        expect(page.get_by_role("heading", name="Nobody is stranded")).to_be_visible()
        check_accessible(page)
        server.stop()
