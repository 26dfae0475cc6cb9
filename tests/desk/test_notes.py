from datetime import timedelta

from django.core.management import call_command
from django.utils import timezone

from agent.cases import ask_for_person
from approvals.models import Case, Cause
from rebooking.chat.actions import conversation_of
from tests.chat.travellers import Traveller
from tests.support.api import Api
from tests.support.desk import Desk, actions

NOTE = "Her daughter rings back at six"


def a_case():
    return f"cases/{ask_for_person(conversation_of('BK-1002')).pk}/"


def test_a_note_is_kept_once_follows_the_booking_and_is_erased_with_it(demo, reviewer, clock):
    desk, first = Desk(reviewer), a_case()
    assert desk.post(first, do="note", jotting=" ").status_code == 400
    for _ in range(2):
        desk.post(first, do="note", jotting=NOTE, key="one page")
    assert actions(action="case.noted") == ["case.noted"]
    assert NOTE not in Traveller("BK-1002", "Lindqvist").html()

    desk.post(first, do="close")
    second = a_case()
    assert [one.detail.note for one in desk.get(second).context["notes"]] == [NOTE]

    desk.post(second, do="close")
    clock.shift(timedelta(days=30))
    call_command("erase_trips", before=timezone.now().date() - timedelta(days=1))
    assert NOTE not in Desk(reviewer).get(second).text


def test_a_note_is_for_those_who_may_read_its_case(demo, reviewer, supervisor):
    first = a_case()
    Desk(reviewer).post(first, do="note", jotting=NOTE)
    Desk(reviewer).post(first, do="close")
    second = a_case()
    Cause.objects.filter(case=Case.objects.get(closed_at=None)).update(queue="finance")
    finance, auditor = Desk(Api("fay", "reviewer", queues=["finance"])), Desk(Api("al", "auditor"))

    assert NOTE not in finance.reads(second)
    assert NOTE in auditor.reads(second)
    assert finance.post(first, do="note", jotting="Mine").status_code == 404
    assert auditor.post(second, do="note", jotting="Mine").status_code == 403
    assert len(actions(action="case.noted")) == 1
