"""A run that was parked when reasons were still kept in English ends as it would have."""

from importlib import import_module

from django.apps import apps

from agent.models import Message, ToolCall
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, drain


def test_its_reasons_become_values(demo, model, operator, reviewer):
    run = ask(operator, model, add_hotel("HTL-BER"), rebook("FL-301"))
    reason = ToolCall.objects.get(tool="add_hotel").ruled_out
    ToolCall.objects.update(ruled_out="")
    Message.objects.filter(calls__tool="rebook").update(text="(Chosen from a list of actions.)")

    import_module("agent.migrations.0003_reasons_as_values").fill(apps, None)
    reviewer.post(f"/approvals/{run['pendingApproval']['approvalId']}", {"approved": True})
    drain()

    assert Message.objects.get(from_menu=True).calls.get().tool == "rebook"
    assert reason
    assert f"We could not book that. {reason}" in operator.run(run)["reply"]
