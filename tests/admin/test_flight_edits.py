from datetime import timedelta

from playwright.sync_api import expect

from rebooking.travel.models import Flight
from tests.support.admin import LOG, press, superuser
from tests.support.browser import check_accessible
from tests.travel.world import import_samples


def test_a_flight_is_delayed_by_hand_and_the_edit_is_found(serve, visit):
    import_samples()
    before = Flight.objects.get(pk="ZZ12-0314")
    page = visit(serve(), "/admin/travel/flight/", user=superuser().user)
    expect(page.locator(".field-status").first).to_be_in_viewport(ratio=1, timeout=2000)
    assert page.locator(".results").evaluate("list => list.scrollWidth <= list.clientWidth")
    check_accessible(page)

    page.get_by_role("link", name="ZZ12-0314").click()
    expect(page.get_by_label("Arrives")).to_have_value("2030-03-14 20:20")
    for departs, fault in {
        "soon": "is not a date and time",
        "2030-03-31 01:30": "does not exist at LHR",
        "2030-03-15 09:00": "not within 48 hours",
    }.items():
        page.get_by_label("Departs").fill(departs)
        press(page, "Save")
        expect(page.locator(".errorlist")).to_contain_text(fault)
    page.get_by_label("Departs").fill("2030-03-14 21:15")
    page.get_by_label("Arrives").fill("2030-03-15 01:20")
    press(page, "Save")

    after, delay = Flight.objects.get(pk=before.pk), timedelta(hours=5)
    assert (after.departs, after.arrives) == (before.departs + delay, before.arrives + delay)
    assert (after.status, after.scheduled_departs) == ("delayed", before.departs)
    page.goto(f"{LOG}?q=zz12-0314")
    expect(page.locator("#entries tbody tr")).to_contain_text(["flight.edited"])
