"""The gate's API. A site adds its other routers to it, before it reads `api.urls`."""

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI

from approvals.api import approvals, controls, gate, problems
from approvals.api.base import Bearer
from approvals.background.health import database_fault
from approvals.conf import settings

api = NinjaAPI(title=settings.API_TITLE, version="1", auth=Bearer(), docs_url=None)
problems.install(api)
for module in (approvals, controls, gate):
    api.add_router("", module.router)


@api.get("/health", auth=None, response=dict[str, str])
def health(request: HttpRequest) -> dict[str, str] | HttpResponse:
    """200 while the database can store a change, and 503 with the reason when it cannot."""
    fault = database_fault()
    return problems.unavailable(fault) if fault else {"status": "ok"}
