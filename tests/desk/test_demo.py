import re
from types import SimpleNamespace

from django.contrib.auth.models import User

from agent.models import Run
from approvals.models import Approval, Case
from rebooking.demo import crowd, gateway
from rebooking.travel import search, stays, trips
from tests.gateway.rig import Wire, text
from tests.support.browser import signed_in
from tests.support.processes import eventually

OFFERS = {
    "BK-1001": {"FL-201": 180, "FL-202": 240, "HTL-BER": 120, "HTL-LHR": 110},
    "BK-1002": {"FL-301": 620, "FL-302": 710, "HTL-JFK": 210, "HTL-LHR": 110},
    "BK-1003": {"FL-401": 95, "HTL-CDG": 140, "HTL-LHR": 110},
}


def test_the_demo_opens_on_a_busy_desk_and_leaves_its_own_bookings_alone(serve):
    server = serve("demo")
    requests = len(crowd.TRAVELLERS) + len(gateway.CALLS)
    eventually(lambda: Approval.objects.count() == requests, 90)
    printed = re.search(r"Authorization: (.+)", server.output())[1]
    client = Wire(server, SimpleNamespace(headers={"Authorization": printed}), gateway.AGENT)
    assert "ORD-7741" in text(client.call("find_orders", customer="C-1042"))
    server.stop()
    crowd.arrive()

    assert Run.objects.count() == requests
    outcomes = set(Approval.objects.values_list("outcome", flat=True))
    assert outcomes == {"pending", "auto", "approved", "rejected"}
    assert Case.objects.count() == 3
    assert "(14) Queue" in signed_in(User.objects.get(username="reviewer")).get("/desk/").text
    board = signed_in(User.objects.get(username="supervisor")).get("/desk/board/")
    assert board.context["total"].counts["untouched"] > 100
    for ref, expected in OFFERS.items():
        trip = trips.load(ref)
        found = {
            each.id: each.amount for each in search.offers(search.need_of(trip), search.Wishes())
        }
        assert found | {stay.hotel.id: stay.amount for stay in stays.available(trip)} == expected
