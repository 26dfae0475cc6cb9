from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from approvals.admin.passwords import ChangePassword
from rebooking.api.root import api
from rebooking.travel.views import download_changes

urlpatterns = [
    path("", include("rebooking.chat.urls")),
    path("", api.urls),
    path("accounts/login/", LoginView.as_view(), name="login"),
    path("accounts/logout/", LogoutView.as_view(), name="logout"),
    path("accounts/password/", ChangePassword.as_view(), name="password_change"),
    path("desk/changes.csv", download_changes, name="download-changes"),
    path("desk/", include("rebooking.desk.urls")),
    path("admin/", admin.site.urls),
]
handler404 = "rebooking.errors.not_found"
handler500 = "rebooking.errors.server_error"
