"""Every form is a plain POST. Through htmx it is answered with its problem alone, if it has one."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlencode
from uuid import UUID, uuid4

from django import forms
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from agent import cases, runs
from approvals import decisions
from approvals.actors import TRAVELLER
from approvals.errors import Invalid, Refusal, TooMany
from approvals.models import Outcome
from approvals.notifications import outbox
from rebooking.assistant import topics
from rebooking.chat import access, actions, filters, throttle
from rebooking.chat.page import Page
from rebooking.travel import AGENT

NO_MATCH = "We found no booking with that reference and surname. Check both and try again."


class SignIn(forms.Form):
    reference = forms.CharField(max_length=200)
    surname = forms.CharField(max_length=200)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def home(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _sign_in(request)
    if ref := access.ref_of(request):
        return _show(request, ref, "chat/live.html" if _is_htmx(request) else "chat/trip.html")
    if _is_htmx(request):
        return HttpResponse(status=403)
    return render(request, "chat/sign_in.html")


def _sign_in(request: HttpRequest) -> HttpResponse:
    form, address = SignIn(request.POST), request.META.get("REMOTE_ADDR", "")
    refusal: Refusal = Invalid(NO_MATCH)
    try:
        if not form.is_valid():
            raise Invalid("Enter your booking reference and your surname.")
        with transaction.atomic():
            if booking := throttle.find(address=address, **form.cleaned_data):
                response = redirect("chat:home")
                access.sign_in(request, response, booking)
                return response
    except Refusal as error:
        refusal = error
    return _refuse(render(request, "chat/sign_in.html", {"problem": refusal}), refusal)


def sign_out(request: HttpRequest) -> HttpResponse:
    response = redirect("chat:home")
    if request.method == "POST":
        access.sign_out(request, response)
    return response


def action(act: Callable[..., object]) -> Callable[..., HttpResponse]:
    """Calls `act(request, ref, ...)` for the signed-in traveller's own booking."""

    @never_cache
    @wraps(act)
    def view(request: HttpRequest, **route: Any) -> HttpResponse:
        ref = access.ref_of(request)
        if not ref or request.method != "POST":
            return HttpResponse(status=403) if _is_htmx(request) else redirect("chat:home")
        try:
            act(request, ref, **route)
        except Refusal as refusal:
            template = "chat/trip.html#problem" if _is_htmx(request) else "chat/trip.html"
            return _refuse(_show(request, ref, template, refusal), refusal)
        return HttpResponse() if _is_htmx(request) else redirect("/#latest")

    return view


@action
def send(request: HttpRequest, ref: str) -> None:
    text = request.POST.get("text", "").replace("\r\n", "\n").strip()
    actions.say(ref, text, _after(request))


@action
def choose(request: HttpRequest, ref: str) -> None:
    card = request.POST.get("card") or request.POST.get("give_up", "")
    actions.choose(ref, card, _after(request))


@action
def filter_flights(request: HttpRequest, ref: str) -> None:
    actions.change_filters(ref, lambda old: filters.for_flights(old, request.POST))


@action
def clear_filter(request: HttpRequest, ref: str) -> None:
    actions.change_filters(ref, lambda old: filters.without(old, request.POST.get("wish", "")))


@action
def choose_nights(request: HttpRequest, ref: str) -> None:
    actions.change_filters(ref, lambda old: filters.for_stay(old, request.POST))


@action
def change_flight(request: HttpRequest, ref: str, is_wanted: bool) -> None:
    actions.change_filters(
        ref, lambda old: filters.without(old, "") | {filters.CHANGING: is_wanted}
    )


@action
def confirm(request: HttpRequest, ref: str, approval_id: UUID) -> None:
    if not actions.request_of(ref, approval_id).consented:
        decisions.consent(approval_id, actor=TRAVELLER.making(request))


@action
def withdraw(request: HttpRequest, ref: str, approval_id: UUID) -> None:
    if actions.request_of(ref, approval_id).outcome != Outcome.WITHDRAWN:
        decisions.withdraw(approval_id, actor=TRAVELLER.making(request))


@action
def ask_for_person(request: HttpRequest, ref: str) -> None:
    cases.ask_for_person(actions.conversation_of(ref), actor=TRAVELLER.making(request))


@never_cache
def show_topics(request: HttpRequest) -> HttpResponse:
    if not (ref := access.ref_of(request)):
        return redirect("chat:home")
    answers = [
        (name.replace("_", " ").capitalize(), topic.answer)
        for name, topic in topics.current().items()
        if topic.answer
    ]
    return render(request, "chat/help.html", {"topics": answers, "here": _here(ref)})


def _show(
    request: HttpRequest, ref: str, template: str, problem: Refusal | None = None
) -> HttpResponse:
    is_whole = "earlier" in request.GET
    page = Page(ref, is_whole=is_whole)
    if not problem and page.is_same_as(request.headers.get("X-Page-Version", "")):
        return HttpResponse(status=204)
    if settings.MAILERS and page.staff_wrote_at and "X-Out-Of-Sight" not in request.headers:
        outbox.drop_passed_on(AGENT, ref, page.staff_wrote_at)
    context = {
        "page": page,
        "here": _here(ref),
        "earlier": "&earlier" * is_whole,
        "problem": problem,
        "longest": runs.MESSAGE_LENGTH,
    }
    return render(request, template, context)


def _refuse(response: HttpResponse, refusal: Refusal) -> HttpResponse:
    response.status_code = 400 if isinstance(refusal, Invalid) else 409
    if isinstance(refusal, TooMany):
        response.status_code = 429
        response["Retry-After"] = refusal.seconds
    return response


def _here(ref: str) -> str:
    return f"?{urlencode({'booking': ref})}"


def _after(request: HttpRequest) -> str:
    return request.POST.get("after") or uuid4().hex


def _is_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers
