"""Every refusal, as RFC 9457 problem details."""

from functools import partial
from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from approvals.background import health
from approvals.errors import Conflict, Forbidden, Invalid, TooMany
from approvals.validation import missing_noun


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> HttpResponse:
    body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return JsonResponse(
        body, status=status, content_type="application/problem+json", headers=headers
    )


def install(api: NinjaAPI) -> None:
    for kind, status in ((Invalid, 400), (Forbidden, 403), (Http404, 404), (Conflict, 409)):
        api.exception_handler(kind)(partial(_refused, status=status))
    api.exception_handler(TooMany)(_too_many)
    api.exception_handler(ObjectDoesNotExist)(_missing)
    api.exception_handler(AuthenticationError)(_unauthenticated)
    api.exception_handler(HttpError)(_unreadable)
    api.exception_handler(RequestDataTooBig)(lambda request, error: too_long())
    api.exception_handler(ValidationError)(_invalid)
    api.exception_handler(OperationalError)(_database_down)
    api.exception_handler(InterfaceError)(_database_down)


def _refused(request: HttpRequest, error: Exception, status: int) -> HttpResponse:
    return problem(status, str(error))


def _too_many(request: HttpRequest, error: TooMany) -> HttpResponse:
    return problem(429, str(error), {"Retry-After": str(error.seconds)})


def _missing(request: HttpRequest, error: Exception) -> HttpResponse:
    return problem(404, f"There is no such {missing_noun(error)}.")


def _unauthenticated(request: HttpRequest, error: Exception) -> HttpResponse:
    detail = "Send a valid token as `Authorization: Bearer TOKEN`."
    return problem(401, detail, {"WWW-Authenticate": "Bearer"})


def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    if error.status_code == 400:
        return problem(400, "The request body is not valid JSON.")
    return problem(error.status_code, error.message)


def too_long(limit: int | None = None) -> HttpResponse:
    most = limit or settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    return problem(400, f"The request is too long: {most} bytes at most.")


def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    faults = []
    for fault in error.errors:
        source, *path = fault["loc"]
        # Left out: the view's own name for the body or the filters, and each type in a union.
        steps = map(str, path[1:] if source == "body" or len(path) > 1 else path)
        place = ".".join(step for step in steps if "[" not in step) or source
        faults.append(f"{place}: {fault['msg'].removeprefix('Value error, ')}")
    return problem(400, "; ".join(faults))


def _database_down(request: HttpRequest, error: Exception) -> HttpResponse:
    return unavailable(health.report(error))


def unavailable(why: str) -> HttpResponse:
    return problem(503, f"{why} Try again shortly.", {"Retry-After": "5"})
