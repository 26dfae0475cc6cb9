"""Admin pages that were opened before something changed, or are sent twice."""

from decimal import Decimal

from django.contrib.auth.models import User
from django.core.management import call_command
from playwright.sync_api import expect

from approvals.models import Member, Token
from approvals.people import accounts
from rebooking.travel.models import Flight, Hotel
from tests.support.admin import press, superuser
from tests.support.api import Api
from tests.support.browser import check_accessible
from tests.travel.world import import_samples


def refusal(page):
    return " ".join(page.locator(".errorlist").all_inner_texts())


def test_a_new_price_does_not_undo_a_cancellation_or_an_import(serve, visit, tmp_path):
    import_samples()
    server, root, path = serve(), superuser().user, "/admin/travel/flight/ZZ12-0314/change/"
    page, colleague = visit(server, path, user=root), visit(server, path, user=root)
    flight = Flight.objects.filter(pk="ZZ12-0314").values_list("status", "price")
    colleague.get_by_label("Status").select_option("cancelled")
    press(colleague, "Save")

    page.get_by_label("Price").fill("999")
    press(page, "Save")
    assert flight.get() == ("cancelled", Decimal("1210.5"))
    assert "Status is now “Cancelled”. It was “Scheduled”." in refusal(page)
    expect(page.get_by_label("Price")).to_have_value("999")
    check_accessible(page)
    press(page, "Save")
    assert flight.get() == ("cancelled", 999)

    page.goto("/admin/travel/hotel/BER-1/change/")
    newer = tmp_path / "hotels.csv"
    newer.write_text("hotel_id,name,airport,rooms,price,currency\nBER-1,Inn,BER,1,70,EUR\n")
    call_command("import_hotels", newer)
    page.get_by_label("Price").fill("95")
    press(page, "Save")
    hotel = Hotel.objects.filter(pk="BER-1").values_list("rooms", "price")
    assert hotel.get() == (1, 70)
    assert "Currency is now “EUR”" in refusal(page)
    assert "Price is now “70.000”" in refusal(page)
    press(page, "Save")
    assert hotel.get() == (1, 95)


def test_a_new_name_does_not_undo_a_deactivation_or_a_command(serve, visit, reviewer):
    server, root = serve(), superuser().user
    path = f"/admin/auth/user/{reviewer.user.pk}/change/"
    page, colleague = visit(server, path, user=root), visit(server, path, user=root)
    colleague.get_by_label("Active").uncheck()
    press(colleague, "Save")

    page.get_by_label("Last name").fill("Okafor")
    press(page, "Save")
    assert accounts.bearer_of(reviewer.token) is None
    assert "Active is now not ticked" in refusal(page)
    check_accessible(page)
    press(page, "Save")
    user = User.objects.get(pk=reviewer.user.pk)
    assert (user.last_name, user.is_active) == ("Okafor", False)

    page.goto(f"/admin/auth/user/{root.pk}/change/")
    call_command("issue_token", "root", "--role=reviewer", "--queue=hotels", "--ceiling=50")
    page.get_by_label("Auditor").check()
    press(page, "Save")
    assert "Queues is now “hotels”" in refusal(page)
    page.get_by_label("Reviewer").check()
    press(page, "Save")
    member = Member.objects.get(user=root)
    assert (set(member.roles), member.queues) == ({"reviewer", "auditor"}, ["hotels"])
    assert member.ceilings == {"USD": "50"}


def test_a_reload_issues_no_second_token(serve, visit, operator):
    page = visit(serve(), "/admin/approvals/token/add/", user=superuser().user)
    page.get_by_label("User").select_option(label="operator")
    page.get_by_label("Role").select_option("client")
    press(page, "Save")
    for _ in range(2):
        page.reload()
        assert Token.objects.count() == 2
        assert "No token was made" in refusal(page)
    page.get_by_label("rebooking").check()
    page.get_by_label("own agent").check()
    press(page, "Save")
    bearer = accounts.bearer_of(page.locator(".secret").inner_text())
    assert bearer.agents == {"rebooking", "client:operator"}


def test_back_moves_no_tick_to_another_token(serve, visit, operator):
    page = visit(serve(), None, user=superuser().user)
    page.goto("/admin/approvals/token/")
    page.locator(".action-select").first.check()
    page.goto("/admin/")
    Api("newcomer", "client")
    page.go_back()
    expect(page.locator("#result_list tbody tr")).to_have_count(2)
    expect(page.locator("tr:has(:checked)", has_text="newcomer")).to_have_count(0, timeout=1000)
