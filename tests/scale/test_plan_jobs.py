"""A recovery plan on a worker. No sweeper runs, so each step needs its hint through Redis."""

from approvals import decisions
from approvals.actors import TRAVELLER
from approvals.background import dispatch
from rebooking.serving import broker
from rebooking.storm.models import Line, Plan
from tests.support.processes import eventually
from tests.support.rules import check_rules
from tests.support.stories import charges, strand


def test_a_worker_solves_a_plan_holds_its_seats_and_buys_one(
    demo, supervisor, redis, daemons, settings, monkeypatch
):
    settings.REDIS_URL = redis.url
    monkeypatch.setattr(dispatch, "broker", broker.Broker(redis.url))
    ref = strand(3)[0]
    [worker] = daemons("worker")

    supervisor.post("/plans", {"mode": "offer", "flightIds": ["FL-300"]})
    plan = eventually(Plan.objects.filter(state="pending").first)
    supervisor.approve(plan.approval)
    eventually(Plan.objects.filter(state="done").exists)
    line = Line.objects.get(booking=ref, state="offered")
    decisions.consent(line.approval_id, actor=TRAVELLER)
    eventually(Line.objects.filter(booking=ref, state="booked").exists)

    assert charges(ref) == [line.amount]
    check_rules()
    assert worker.stop() == 0
    assert "WARNING" not in worker.log.read_text()
