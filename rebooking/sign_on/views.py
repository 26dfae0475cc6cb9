"""The sign-in page, the way to the provider, and the way back.

The way there is a link and never a form: the CSP's `form-action` stops a form's redirect to
another site. Authlib is slow to load, so it is imported by the first sign-in.
"""

import logging
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from approvals.actors import STAFF, Actor
from rebooking.sign_on.refusals import Refused, Why

logger = logging.getLogger(__name__)

BACKEND = "rebooking.sign_on.backend.SignOnBackend"
# Groups are read only at sign-in, so this is how long rights can outlast a change at the provider.
SESSION_SECONDS = 12 * 3600
LONGEST_NEXT = 2000


class SignIn(LoginView):
    template_name = "sign_on/login.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(has_passwords=settings.PASSWORD_SIGN_IN, **kwargs)


@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    from rebooking.sign_on import provider

    next_url = request.GET.get("next", "")
    is_ours = url_has_allowed_host_and_scheme(next_url, request.get_host(), request.is_secure())
    if not is_ours or len(next_url) > LONGEST_NEXT:
        next_url = ""
    try:
        url = provider.begin(request, next_url, asks_again="another" in request.GET)
    except Refused as refusal:
        return _refuse(request, refusal, next_url)
    return HttpResponseRedirect(url)


@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    from rebooking.sign_on import accounts, provider

    next_url = provider.next_url(request)
    try:
        user = accounts.admit(provider.finish(request), actor=Actor("sign-on").making(request))
    except Refused as refusal:
        if refusal.why in (Why.NO_GROUP, Why.INACTIVE):
            auth.logout(request)  # Or they would go on as whoever used this browser before.
        return _refuse(request, refusal, next_url)
    auth.login(request, user, BACKEND)
    request.session.set_expiry(SESSION_SECONDS)
    request.session.clear_expired()  # Each sign-in that was begun and left has a row.
    if next_url:
        return HttpResponseRedirect(next_url)
    has_no_desk = user.is_staff and not Actor.signed_in(request).has(*STAFF)
    return redirect("admin:index" if has_no_desk else "desk:queue")


def _refuse(request: HttpRequest, refusal: Refused, next_url: str) -> HttpResponse:
    why = refusal.why
    logger.warning("A single sign-on was refused (%s): %.1000r", why.name.lower(), refusal.cause)
    context = {"why": why, "next": next_url, "has_passwords": settings.PASSWORD_SIGN_IN}
    return render(request, "sign_on/refused.html", context, status=why.status)
