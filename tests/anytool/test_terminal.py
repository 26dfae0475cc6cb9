"""`manage.py chat`."""

import io

import pytest
from django.core.management import CommandError, call_command

from agent import terminal
from agent.models import Run
from approvals.models import Approval, AuditEntry
from tests.support.api import Api
from tests.support.scripts import call, rebook
from tests.support.stories import charges


@pytest.fixture
def chat(demo, model, monkeypatch, capsys):
    def talk(*lines, **options):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines) + "\n"))
        call_command("chat", **{"subject": "bk-1002", **options})
        return capsys.readouterr().out

    return talk


def test_a_named_reviewer_sees_the_real_call_and_is_audited(chat, model, reviewer):
    model.will(rebook("FL-302"), "Sorry.", rebook("FL-301", price=1))

    shown = chat("Help.", "no", "Dear.", "Again.", "", "maybe", "y", "", reviewer="reviewer")

    assert 'Price: $620\n    Arguments: {"booking_ref": "BK-1002", "flight_id": "FL-301"}' in shown
    assert charges() == [620]
    theirs = AuditEntry.objects.filter(user=reviewer.user, action__startswith="approval.")
    rejected, approved = theirs.order_by("pk")
    assert (rejected.action, rejected.detail.note) == ("approval.rejected", "Dear.")
    assert (approved.action, approved.detail.user_agent) == ("approval.approved", "manage.py chat")


@pytest.mark.parametrize("rights", [{"ceiling": 1}, {"queues": ["other"]}])
def test_a_reviewers_rights_hold_and_silence_is_a_no(chat, model, clock, monkeypatch, rights):
    Api("junior", "reviewer", **rights)
    model.will(rebook("FL-301"))
    monkeypatch.setattr(terminal, "sleep", lambda seconds: clock.shift(601))

    shown = chat("Help.", *["y", "", "desk"] * ("ceiling" in rights), reviewer="junior")

    assert ("Price: $620" in shown) == ("ceiling" in rights)
    assert (Approval.objects.get().outcome, Run.objects.get().state) == ("expired", "completed")
    assert charges() == []


def test_without_a_reviewer_it_waits_for_the_desk(chat, model, reviewer, monkeypatch):
    model.will(rebook("FL-301"))
    monkeypatch.setattr(terminal, "sleep", lambda _: reviewer.approve(Approval.objects.get()))

    chat("Help.")

    assert charges() == [620]


def test_the_end_of_input_decides_nothing(chat, model, reviewer):
    model.will(rebook("FL-301"))

    assert "is unfinished" in chat("Help.", reviewer="reviewer")
    assert (Approval.objects.get().outcome, charges()) == ("pending", [])


def test_a_question_and_a_models_control_characters(chat, example, model, reviewer):
    example("shop")
    model.will(call("ask_reviewer", question="Broken?\x9b2J"), "Noted.\x1b[2J\nyou> ")

    shown = chat("Hi", "y", "", "y", "It is.", agent="shop", subject="ORD-2", reviewer="reviewer")

    assert "It is." in model.results[0].result
    assert not {"\x1b", "\x9b"} & set(shown)
    assert "\n    you> " in shown


def test_bad_options_are_named(chat, operator):
    for options, named in [
        ({"agent": "nobody"}, "There are: rebooking"),
        ({"subject": "BK-0"}, "no booking BK-0"),
        ({"reviewer": "operator"}, "not an active reviewer"),
    ]:
        with pytest.raises(CommandError, match=named):
            chat(**options)
