"""What all of the desk's views share: who is asking, the frame, and how a refusal is answered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce, wraps
from operator import or_
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.db.models import Model, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.cache import never_cache

from approvals import controls, decisions, policy, presenters
from approvals.actors import DECIDERS, STAFF, Actor
from approvals.desk import cases
from approvals.errors import Forbidden, Invalid, Refusal
from approvals.models import Approval, Kind, Outcome, Role

PAGE = 50

View = Callable[..., HttpResponse]


def staff_page(view: View) -> View:
    """Calls `view(request, actor, ...)` for signed-in staff."""

    @never_cache
    @wraps(view)
    def checked(request: HttpRequest, **route: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            if request.method == "POST":
                messages.warning(request, "You were signed out, so nothing was changed.")
            return redirect_to_login(request.get_full_path())
        actor = Actor.signed_in(request)
        try:
            actor.require(*STAFF)
            return view(request, actor, **route)
        except Forbidden as refusal:
            raise PermissionDenied(str(refusal)) from None
        except ObjectDoesNotExist:
            raise Http404 from None

    return checked


def waiting(actor: Actor) -> QuerySet[Approval]:
    """What is there to be decided. A request for consent waits for whoever asked."""
    pending = actor.visible().filter(outcome=Outcome.PENDING, expires_at__gt=timezone.now())
    return pending.exclude(kind=Kind.CONSENT)


def show(
    request: HttpRequest,
    actor: Actor,
    template: str,
    context: dict[str, object],
    refusal: Refusal | None = None,
) -> HttpResponse:
    context = {**frame(actor), **context, "refusal": refusal}
    return render(request, template, context, status=_status(refusal))


def frame(actor: Actor) -> dict[str, object]:
    return {
        "actor": actor,
        "decides": actor.has(*DECIDERS),
        "audits": actor.has(Role.AUDITOR),
        "waiting_count": waiting(actor).count(),
        "case_count": cases.visible(actor).filter(closed_at=None).count(),
        "controls": controls.in_force(),
        "currency": policy.current().limit.currency,
        "note_length": decisions.NOTE_LENGTH,
    }


def search(typed: str, spelt_in: str, *as_typed_in: str) -> Q:
    """Rows that have every word: in `spelt_in` as presenters spell it, or in another field."""
    every_word = Q()
    for word in typed.split()[:5]:
        terms = sorted({presenter.search_term(word) for presenter in presenters.every()})
        tests = [(spelt_in, term) for term in terms] + [(name, word) for name in as_typed_in]
        every_word &= reduce(or_, (Q(**{f"{name}__icontains": text}) for name, text in tests))
    return every_word


def written(request: HttpRequest, field: str = "note") -> str:
    """A browser counts a line break as one character, and sends two."""
    return request.POST.get(field, "").replace("\r\n", "\n").strip()


def cleaned(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        faults = (f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items())
        raise Invalid(" ".join(faults))
    return form.cleaned_data


class ListFilters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=100)
    page = forms.IntegerField(required=False, min_value=1, max_value=100_000)

    def read(self) -> tuple[dict[str, Any], Refusal | None]:
        """The filters that make sense, and what is wrong with any others."""
        try:
            return cleaned(self), None
        except Invalid as refusal:
            return self.cleaned_data, refusal


@dataclass(frozen=True)
class Page[Row]:
    """Unlike Django's, it does not count the rows, which would run a search twice."""

    rows: list[Row]
    previous: int | None
    next: int | None


def page_of[Row: Model](
    rows: QuerySet[Row], number: int | None, load: Callable[[QuerySet[Row]], list[Row]] = list
) -> Page[Row]:
    number = number or 1
    found = load(rows[(number - 1) * PAGE : number * PAGE + 1])
    return Page(found[:PAGE], number - 1 or None, number + 1 if len(found) > PAGE else None)


def _status(refusal: Refusal | None) -> int:
    match refusal:
        case None:
            return 200
        case Invalid():
            return 400
        case Forbidden():
            return 403
        case _:
            return 409
