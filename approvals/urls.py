"""The desk, signing in and the API, for a project to include at its root."""

from django.urls import include, path

from approvals.api.root import api

urlpatterns = [
    path("accounts/", include("approvals.people.urls")),
    path("desk/", include("approvals.desk.urls")),
    path("", api.urls),
]
