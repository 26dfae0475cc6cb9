from tests.scale.conftest import daemons, redis  # noqa: F401
from tests.support.model_server import DROPS
from tests.support.processes import eventually
from tests.support.scripts import rebook
from tests.telemetry.rig import RESUME, RUN, booking


def test_a_workers_passes_and_logs_join_the_servers_trace(redis, daemons, rig):  # noqa: F811
    [worker] = daemons("worker", **rig.environment)
    rig.start(REDIS_URL=redis.url)

    run = rig.park(rebook("FL-301"), DROPS, ref=booking())
    rig.decide(run, approved=False)
    rig.until(run, "failed")

    assert worker.stop() == 0
    [request], [first], [second] = (rig.spans(run, name) for name in ("POST /runs", RUN, RESUME))
    assert first.parent_id == second.parent_id == request.id
    assert first.resource["service.instance.id"] != request.resource["service.instance.id"]
    assert rig.error_log(run).span_id == second.id
    assert {span.trace_id for span in rig.otlp.spans} == {
        request.trace_id,
        rig.decided(run).trace_id,
    }
    # No sweeper is running, and the server says so.
    assert eventually(lambda: rig.otlp.total("base14.agent.sweep.age") > 1)
