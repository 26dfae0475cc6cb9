import re

import pytest
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from approvals.models import AuditEntry
from rebooking.imports import tables
from rebooking.travel.models import Change, Flight, Hotel
from tests.support.admin import save, signed_in, superuser
from tests.support.browser import check_accessible
from tests.travel.world import SAMPLES, buy, import_samples

HOTELS = (SAMPLES / "hotels.csv").read_bytes()
UPLOAD = "/admin/travel/hotel/upload/"


def send(client, content, **fields):
    response = client.post(UPLOAD, {"file": SimpleUploadedFile("h.csv", content), **fields})
    return response.getvalue().decode()


def test_a_file_is_previewed_and_then_imported_in_a_browser(serve, visit, tmp_path):
    admin = superuser().user
    page = visit(serve(), "/admin/travel/flight/", user=admin)
    page.get_by_role("link", name="Import a file").click()
    outcome = page.locator("#outcome")

    bad = (SAMPLES / "flights.csv").read_text().replace("LGW", "<b>LGW</b>")
    (tmp_path / "bad.csv").write_text(bad)
    page.get_by_label("File").set_input_files(tmp_path / "bad.csv")
    page.get_by_role("button", name="Preview").click()
    expect(outcome).to_contain_text("Row 4, column origin: '<b>LGW</b>'")

    page.get_by_label("File").set_input_files(SAMPLES / "flights.csv")
    page.get_by_role("button", name="Preview").click()
    expect(outcome).to_contain_text("10 to add, 0 to update")
    expect(outcome).to_contain_text("14 Mar 2030 12:30 EDT")
    assert not Flight.objects.exists()
    check_accessible(page)

    page.get_by_role("button", name="Import this file").click()
    expect(outcome).to_contain_text("10 added, 0 updated")
    assert Flight.objects.count() == 10
    assert AuditEntry.objects.get(action="flights.imported").user_id == admin.pk


def test_only_the_file_that_was_previewed_is_imported():
    admin = superuser()
    [fingerprint] = re.findall(r'name="apply" value="(\w+)"', send(admin, HOTELS))

    assert "Preview:" in send(admin, HOTELS.replace(b"109", b"901"), apply=fingerprint)
    assert "Preview:" in send(admin, HOTELS, apply=fingerprint, as_of="2020-01-01T00:00Z")
    assert not Hotel.objects.exists()
    send(admin, HOTELS, apply=fingerprint)
    assert Hotel.objects.count() == 4


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 10)

    assert "Split it into smaller ones" in send(superuser(), HOTELS)


def test_uploading_needs_the_rights_to_add_and_change():
    clerk = signed_in("clerk", is_staff=True)
    for right, status in (("view", 403), ("change", 403), ("add", 200)):
        clerk.user.user_permissions.add(Permission.objects.get(codename=f"{right}_hotel"))
        assert clerk.get(UPLOAD).status_code == status


@pytest.mark.usefixtures("today")
def test_records_can_be_found_and_read():
    import_samples()
    buy("ZZ40-0315", "R8C3VF")
    buy("BER-1", "R8C3VF", nights=1)
    admin = superuser()

    for path, words in {
        "flight/?q=zz40": "Fri 15 Mar 2030, 10:05",
        "hotel/?q=ber": "$87.25",
        "booking/?q=zz30-0314": "Søndergaard",
        "booking/R8C3VF/change/": "ZZ40-0315",
        "change/?q=r8c3vf": "ZZ40-0314 → ZZ40-0315",
        f"change/{Change.objects.last().pk}/change/": "1 room at BER-1",
    }.items():
        assert words in admin.get(f"/admin/travel/{path}").text


def test_an_edit_is_audited_and_nothing_can_be_deleted():
    import_samples()
    admin, page = superuser(), "/admin/travel/flight/ZZ12-0314"

    save(admin, f"{page}/change/", status="cancelled", seats=3, price="-1")
    assert not AuditEntry.objects.filter(action="flight.edited").exists()
    save(admin, f"{page}/change/", status="cancelled", seats=3, price="1210.5")

    assert Flight.objects.get(pk="ZZ12-0314").status == "cancelled"
    assert '["scheduled", "cancelled"]' in AuditEntry.objects.get(action="flight.edited").data
    assert admin.post(f"{page}/delete/", {"post": "yes"}).status_code == 403


def test_a_reader_sees_a_flights_local_times():
    import_samples()
    clerk = signed_in("clerk", is_staff=True)
    clerk.user.user_permissions.add(Permission.objects.get(codename="view_flight"))

    assert "Fri 15 Mar 2030, 10:05" in clerk.get("/admin/travel/flight/ZZ40-0315/change/").text
