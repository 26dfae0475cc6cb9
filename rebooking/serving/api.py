from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI

from agent.api import responses, runs
from approvals.api import approvals, controls, gate, problems
from approvals.api.base import Bearer
from approvals.background.health import database_fault
from rebooking.travel.api import bookings, changes

api = NinjaAPI(title="agent-rebooking", version="1", auth=Bearer(), docs_url=None)
problems.install(api)
for module in (runs, approvals, bookings, changes, controls, gate, responses):
    api.add_router("", module.router)


@api.get("/health", auth=None, response=dict[str, str])
def health(request: HttpRequest) -> dict[str, str] | HttpResponse:
    """200 while the database can store a change, and 503 with the reason when it cannot."""
    fault = database_fault()
    return problems.unavailable(fault) if fault else {"status": "ok"}
