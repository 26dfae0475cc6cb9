from django.db import connection
from django.http import HttpRequest
from ninja import NinjaAPI

from rebooking.api import approvals, bookings, changes, controls, gate, problems, responses, runs
from rebooking.api.base import Bearer

api = NinjaAPI(title="agent-rebooking", version="1", auth=Bearer(), docs_url=None)
problems.install(api)
for module in (runs, approvals, bookings, changes, controls, gate, responses):
    api.add_router("", module.router)


@api.get("/health", auth=None, response=dict[str, str])
def health(request: HttpRequest) -> dict[str, str]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return {"status": "ok"}
