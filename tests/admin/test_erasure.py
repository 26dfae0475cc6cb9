from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from agent.cases import ask_for_person
from agent.models import Conversation
from approvals import decisions, gate
from approvals.audit import chain
from approvals.models import AuditEntry, Case
from approvals.quotes import Quote
from rebooking.chat import access, throttle
from rebooking.travel.models import Booking, Flight
from tests.support.admin import LOG, signed_in
from tests.support.desk import Desk
from tests.support.scripts import add_hotel, call, rebook
from tests.support.stored import everything
from tests.support.stories import ask, charges, drain, park

# Each is put in by a different door.
WORDS = ["zzsurname", "zzgiven", "zzmail", "zzsaid", "zzmodel", "zzsearch", "zznote", "zzagent"]
WORDS += ["zzcase", "zzloose", "zzclosed"]


def erase(*more, days_ago=0):
    day = timezone.now().date() - timedelta(days=days_ago)
    call_command("erase_trips", f"--before={day}", *more)


def move_flights_into_the_past():
    then = timezone.now() - timedelta(days=9)
    Flight.objects.update(departs=then, arrives=then)


def surname(ref="BK-1002"):
    return Booking.objects.get(pk=ref).surname


def sign_in(name):
    if booking := throttle.find(reference="BK-1002", surname=name, address="127.0.0.1"):
        access.sign_in(HttpRequest(), HttpResponse(), booking)
    return booking


@pytest.fixture
def history(demo, operator, reviewer, model, settings):
    settings.MAILERS = {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}
    settings.NOTIFY = [("*", "desk@example.com")]
    Booking.objects.filter(pk="BK-1002").update(
        surname="zzsurname", given_name="zzgiven", email="zzmail@example.com"
    )
    assert sign_in("zzsurname")
    model.will(call("search_alternatives", booking_ref="zzsearch"), "zzmodel")
    operator.say("zzsaid", "BK-1002")
    drain()
    refused = park(operator, model, rebook("FL-302"))
    refusal = {"approved": False, "note": "zznote"}
    reviewer.post(f"/approvals/{refused.pk}", refusal, **{"User-Agent": "zzagent"})
    drain()
    Desk(reviewer).post(f"cases/{Case.objects.get(key='BK-1002').pk}/", do="close", note="zzcase")
    reviewer.approve(park(operator, model), note="zznote")
    drain()
    loose = operator.say("zzloose")
    drain()
    case = ask_for_person(Conversation.objects.get(pk=loose["conversationId"]))
    Desk(reviewer).post(f"cases/{case.pk}/", do="close", note="zzclosed")
    chain.seal_next()


def test_no_erased_word_is_left_in_the_database(history, clock, operator, model, reviewer):
    ask(operator, model, "zzstays", booking="BK-1001")
    Flight.objects.filter(legs__booking="BK-1001").update(arrives=F("arrives") + timedelta(days=60))
    head, entries = str(chain.head()), AuditEntry.objects.count()
    clock.shift(timedelta(days=30))
    before = everything()
    assert [word for word in WORDS if word not in before] == []

    erase("--dry-run")
    assert everything() == before
    erase()

    after = everything()
    assert [word for word in WORDS if word in after] == []
    assert "zzstays" in after
    assert surname("BK-1001")
    assert charges() == [620]
    assert chain.verify(head).faults == []
    added = AuditEntry.objects.order_by("pk")[entries:].values_list("action", "subject")
    assert {("trip.erased", "BK-1002"), ("conversations.erased", "")} <= set(added)

    erase()
    assert everything() == after

    entry = AuditEntry.objects.get(action="approval.rejected")
    auditor = signed_in("auditor", "auditor")
    assert "Erased" in auditor.get(f"{LOG}{entry.pk}/change/").text
    assert not any(map(sign_in, ["zzsurname", "", "-"]))
    for path in (f"/desk/approvals/{entry.approval_id}/", "/desk/cases/", "/desk/insights/"):
        assert auditor.get(path).status_code == 200
    assert reviewer.get(f"/approvals/{entry.approval_id}").status_code == 200
    assert operator.get("/bookings/BK-1002").status_code == 200


def test_a_trip_lasts_until_the_last_hotel_night_is_over(demo, operator, model, clock):
    ask(operator, model, add_hotel("HTL-BER", nights=2), booking="BK-1001")
    stay = Booking.objects.get(pk="BK-1001").changes.get()
    move_flights_into_the_past()
    Flight.objects.update(status="scheduled")
    clock.move_to(stay.first_night + timedelta(days=3))

    erase(days_ago=1)
    assert surname("BK-1001")
    erase()
    assert not surname("BK-1001")


def test_a_trip_that_is_being_worked_on_is_kept(parked, reviewer, clock, capsys):
    move_flights_into_the_past()
    erase()
    assert surname()
    assert "Kept 1 trips" in capsys.readouterr().out

    reviewer.reject(parked)
    drain()
    erase()
    assert surname(), "its case is fresh"

    clock.shift(timedelta(days=5))
    erase()
    assert not surname()


@pytest.mark.parametrize(("days", "asks", "is_kept"), [(1, 0, True), (9, 1, True), (9, 0, False)])
def test_a_traveller_who_is_still_stranded_is_kept(
    demo, operator, model, clock, days, asks, is_kept
):
    clock.move_to(Flight.objects.get(pk="FL-300").arrives + timedelta(days=days - 1))
    if asks:
        ask(operator, model, "Nothing yet.")
    clock.shift(timedelta(days=1))
    Flight.objects.filter(pk="FL-200").update(status="scheduled")

    erase()

    assert bool(surname()) == is_kept
    assert not surname("BK-1001"), "it was flown"


def test_one_trip_is_erased_once_it_is_over(demo, clock):
    one = ["erase_subjects", "--agent=rebooking", "--subject=bk-1002"]
    with pytest.raises(CommandError, match="not over"):
        call_command(*one)
    clock.shift(timedelta(days=30))
    call_command(*one)
    assert (surname(), surname("BK-1001")) == ("", "Okafor")


def test_another_agents_subject_of_the_same_name_is_left_alone(demo, reviewer, clock):
    quote = Quote(subject="BK-1002", amount=Decimal(900), currency="USD")
    with transaction.atomic():
        approval = gate.request(gate.Call("shop", "refund", {}), quote)
    decisions.approve(approval.pk, actor=reviewer.actor, note="zzshop")
    clock.shift(timedelta(days=30))
    erase()
    assert not surname()
    assert everything().count("zzshop") == 2


@pytest.mark.parametrize(("day", "cause"), [("2999-01-01", "future"), ("1/2/2026", "not a date")])
def test_a_bad_date_erases_nothing(demo, day, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("erase_trips", f"--before={day}")
    assert surname()
