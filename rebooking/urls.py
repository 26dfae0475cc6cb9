from django.conf import settings
from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

from rebooking.serving.api import api

urlpatterns: list[URLPattern | URLResolver] = [
    path("accounts/", include("rebooking.sign_on.urls")),
    path("accounts/", include("approvals.people.urls")),
    path("desk/", include("approvals.desk.urls")),
    path("desk/", include("agent.gateway.urls")),
    path("admin/", admin.site.urls),
]
if settings.TRAVEL:
    urlpatterns += [
        path("", include("rebooking.chat.urls")),
        path("desk/", include("rebooking.travel.desk.urls")),
        path("", include("rebooking.storm.urls")),
    ]
else:
    urlpatterns += [path("", RedirectView.as_view(pattern_name="desk:queue"))]
urlpatterns += [path("", api.urls)]  # Last, as it has a page of its own at the root.

handler404 = "rebooking.serving.errors.not_found"
handler500 = "rebooking.serving.errors.server_error"
