"""What the admin shows before an import, and an airport that the operator adds for one."""

import re

from django.core.files.uploadedfile import SimpleUploadedFile

from approvals.models import AuditEntry
from rebooking.travel.models import Flight
from tests.support.admin import save, superuser
from tests.travel.world import at, cancel, flight

FILE = (
    b"flight_id,number,origin,destination,departs,arrives,status,seats,price\n"
    b"F1,ZZ1,BZE,MIA,2030-03-14 10:05,2030-03-14 15:00,scheduled,9,280\n"
)


def send(client, content=FILE, **fields):
    fields["file"] = SimpleUploadedFile("flights.csv", content)
    return client.post("/admin/travel/flight/upload/", fields).getvalue().decode()


def button(page):
    return re.search(r'name="apply" value="(\w+)"', page)[1]


def test_the_preview_shows_what_will_be_stored():
    flight("F1", "BZE-MIA", 4, currency="GBP", cabin="business")

    assert "<td>280.00</td><td>GBP</td><td>business</td>" in send(superuser())


def test_a_change_of_status_that_the_preview_did_not_list_asks_again():
    admin = superuser()
    flight("F1", "BZE-MIA", 4)
    first = send(admin)
    cancel("F1")

    second = send(admin, apply=button(first))

    assert Flight.objects.get().status == "cancelled"
    assert "From cancelled to scheduled: F1." in second
    send(admin, apply=button(second))
    assert Flight.objects.get().status == "scheduled"


def test_an_airport_that_the_published_list_lacks_can_be_added():
    admin, content = superuser(), FILE.replace(b"BZE", b"SPR")
    airport = {"name": "John Greif II", "city": "San Pedro", "zone": "America/Belize"}
    assert "under Extra airports" in send(admin, content)

    assert (
        "known already" in admin.post("/admin/travel/airport/add/", airport | {"code": "lhr"}).text
    )
    admin.post("/admin/travel/airport/add/", airport | {"code": "spr"})
    send(admin, content, apply=button(send(admin, content)))

    assert Flight.objects.get().departs == at("2030-03-14T16:05Z")
    assert "10:05" in admin.get("/admin/travel/flight/").text
    assert AuditEntry.objects.filter(action="airport.added").count() == 1
    save(admin, "/admin/travel/airport/SPR/change/", zone="America/New_York")
    assert "12:05" in admin.get("/admin/travel/flight/").text
