"""What all of the desk's views share: who is asking, and how a refusal is answered."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from approvals.actors import STAFF, Actor
from approvals.errors import Forbidden, Invalid, Refusal

View = Callable[..., HttpResponse]


def staff_page(view: View) -> View:
    """Calls `view(request, actor, ...)` for signed-in staff."""

    @never_cache
    @wraps(view)
    def checked(request: HttpRequest, **route: Any) -> HttpResponse:
        if not request.user.is_authenticated:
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


def status_of(refusal: Refusal | None) -> int:
    match refusal:
        case None:
            return 200
        case Invalid():
            return 400
        case Forbidden():
            return 403
        case _:
            return 409
