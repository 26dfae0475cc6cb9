"""A script: for each booking, a process takes one gated run and is killed one boundary later."""

import os
import signal
import sys
from itertools import count

import django

django.setup()

from agent import leases, registry, runner, runs  # noqa: E402, F401
from agent.models import Conversation  # noqa: E402
from approvals import decisions  # noqa: E402
from approvals.background import dispatch  # noqa: E402
from approvals.models import Approval  # noqa: E402
from approvals.people import accounts  # noqa: E402
from tests.support.boundaries import at_each_boundary  # noqa: E402


def gated_run(ref, token, fatal):
    passed = count(1)

    def visit():
        if next(passed) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    with at_each_boundary(visit):
        run = runs.send(Conversation(agent="rebooking", subject=ref), "The cheapest flight, please")
        print(ref, "accepted", flush=True)
        runs.advance(run.pk)
        decisions.approve(Approval.objects.get(run_id=run.pk).pk, actor=accounts.bearer_of(token))
        print(ref, "decided", flush=True)
        runs.advance(run.pk)
    print(ref, "survived", flush=True)


if __name__ == "__main__":
    registry.get("rebooking")  # Imported once, before the forks.
    token, machines, *refs = sys.argv[1:]
    if machines == "one":  # As in `serve`, but this thread makes the passes.
        dispatch.has_room, leases.UNSTARTED_SECONDS = lambda lane: True, 60
    for fatal, ref in enumerate(refs, 1):
        if (child := os.fork()) == 0:
            gated_run(ref, token, fatal)
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            break
