import sys

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views import defaults

from approvals.api.problems import problem
from approvals.background import health, outages


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _is_from_a_program(request):
        return problem(404, "There is no such call. See /openapi.json; no path ends in a slash.")
    return defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`, which also sees what middleware raised."""
    if isinstance(error := sys.exception(), outages.ERRORS):
        health.report(error)
        return HttpResponse(render_to_string("503.html"), status=503, headers={"Retry-After": "5"})
    if _is_from_a_program(request):
        return problem(500, "Something went wrong here. The server's log has the cause.")
    return defaults.server_error(request)


def _is_from_a_program(request: HttpRequest) -> bool:
    return request.headers.get("Authorization", "").startswith("Bearer ")
