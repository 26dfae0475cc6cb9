"""Real servers, a model over HTTP and a receiver of OTLP, with short ways to work them."""

from contextlib import contextmanager
from itertools import count

from django.db import connection

from agent.models import Run
from rebooking.travel.models import Booking, Leg
from tests.support.api import Api
from tests.support.processes import Server, eventually

RUN, RESUME = "base14.agent.run", "base14.agent.resume"
REQUESTED, DECIDED = "base14.approval.requested rebook", "base14.approval.decided rebook"
COUNT, WAIT = "base14.agent.approval.count", "base14.agent.approval.wait.duration"
OUTCOME = "base14.approval.outcome"

# The cancelled flights of the demo's routes. To New York needs a reviewer; to Berlin does not.
NEW_YORK, BERLIN = "FL-300", "FL-200"

_numbers = count(2000)


def booking(flight_id=NEW_YORK, **more):
    """A new stranded traveller's reference."""
    fields = {"ref": f"BK-{next(_numbers)}", "surname": "Vale", "passengers": 1, **more}
    made = Booking.objects.create(**fields)
    Leg.objects.create(booking=made, position=0, flight_id=flight_id)
    return made.ref


@contextmanager
def without_table(table):
    """Every statement that names `table` fails."""
    with connection.cursor() as cursor:
        cursor.execute(f"ALTER TABLE {table} RENAME TO gone")
        try:
            yield
        finally:
            cursor.execute(f"ALTER TABLE gone RENAME TO {table}")


class Rig:
    def __init__(self, folder, otlp, model):
        self.folder, self.otlp, self.model = folder, otlp, model
        self.operator, self.reviewer = Api("operator", "client"), Api("reviewer", "reviewer")
        self.environment = {**otlp.environment, **model.environment(), "LLM_RETRIES": 0}
        self.servers = []

    def start(self, **environment):
        self.server = Server(self.folder, **{**self.environment, **environment})
        self.servers.append(self.server)
        return self

    def stop(self):
        for server in self.servers:
            server.stop()

    def say(self, *steps, ref=None, message="Put me on the earliest flight.", until="completed"):
        """Sends a message, which the model answers with `steps`."""
        self.model.will(*steps)
        body = {"message": message, "bookingRef": ref}
        return self.until(self.server.call(self.operator, "POST", "/runs", body).json(), until)

    def park(self, *steps, **options):
        return self.say(*steps, until="pending_approval", **options)

    def decide(self, run, approved=True, **more):
        path = f"/approvals/{run['pendingApproval']['approvalId']}"
        return self.server.call(self.reviewer, "POST", path, {"approved": approved, **more})

    def until(self, run, state="completed"):
        return self.server.run_until(self.operator, run["runId"], state)

    def trace_id(self, run):
        """Waits until the request and every pass so far have been exported."""
        row = Run.objects.get(pk=run["runId"])
        _, trace_id, request_id, _ = row.trace["traceparent"].split("-")

        def is_whole():
            spans = self.otlp.trace(trace_id)
            passes = sum(span.name in (RUN, RESUME) for span in spans)
            return passes == row.passes and any(span.id == request_id for span in spans)

        eventually(is_whole)
        return trace_id

    def outline(self, run):
        return self.otlp.outline(self.trace_id(run))

    def spans(self, run, name):
        return [span for span in self.otlp.trace(self.trace_id(run)) if span.name == name]

    def errors(self, run):
        """The `error.type` of each span in error, by its name."""
        spans = self.otlp.trace(self.trace_id(run))
        assert all((span.status == "ERROR") == ("error.type" in span.attributes) for span in spans)
        return {
            span.name: span.attributes["error.type"] for span in spans if span.status != "UNSET"
        }

    def decided(self, run, name=DECIDED):
        return self.otlp.span(name, {"base14.run.id": run["runId"]})

    def error_log(self, run):
        def found():
            return [
                log
                for log in self.otlp.logs
                if log.severity == "ERROR" and run["runId"] in log.body
            ]

        [log] = eventually(found)
        return log

    def settled(self, name, having=None):
        """The metric's total, from a report that was made after this call."""
        for _ in range(2):
            before = self.otlp.reports
            eventually(lambda before=before: self.otlp.reports > before)
        return self.otlp.total(name, having)
