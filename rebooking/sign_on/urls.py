"""Included before `approvals.people.urls`, to replace its sign-in page if there is a provider."""

from django.conf import settings
from django.urls import URLPattern, URLResolver, include, path

from rebooking.sign_on import views

_steps = [path("", views.start, name="start"), path("callback/", views.callback, name="callback")]
urlpatterns: list[URLPattern | URLResolver] = []
if settings.OIDC_ISSUER:
    urlpatterns += [
        path("login/", views.SignIn.as_view()),
        path("sign-on/", include((_steps, "sign_on"))),
    ]
