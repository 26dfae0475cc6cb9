from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest
from django.urls import path, reverse
from django.utils.functional import lazy
from django.views.generic import RedirectView

from approvals import presenters
from approvals.models import AuditEntry, Delivery
from approvals.people.accounts import is_auditor
from approvals.people.passwords import ChangePassword

# All that the auditor's role opens, whatever permissions its holder has been left with.
AUDITORS_PAGES = ("index", "app_list", "log", "password_change", "jsi18n", "approvals_auditentry_")
NOT_FOR_THEM = "The admin needs staff status or the auditor role."


class SignIn(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        if not (user.is_staff or is_auditor(user)):
            raise ValidationError(NOT_FOR_THEM)


class Site(admin.AdminSite):
    site_title = site_header = lazy(lambda: f"{presenters.site().name} admin", str)()
    index_title = "Data, people and audit"
    site_url = "/desk/"
    login_form = SignIn

    def get_urls(self) -> list[Any]:
        """The list of deliveries also answers at the address that it was released with."""
        deliveries = self.admin_view(self.get_model_admin(Delivery).changelist_view)
        return [
            path("notifications/", RedirectView.as_view(url="delivery/")),
            path("notifications/delivery/", deliveries),
            *super().get_urls(),
        ]

    def has_permission(self, request: HttpRequest) -> bool:
        if super().has_permission(request):
            return True
        if not is_auditor(request.user):
            return False
        if not (request.resolver_match.url_name or "").startswith(AUDITORS_PAGES):  # type: ignore[union-attr]
            raise PermissionDenied
        return True

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = super().get_app_list(request, app_label)
        if not super().has_permission(request):
            for app in apps:
                app["models"] = [item for item in app["models"] if item["model"] is AuditEntry]
        return [app for app in apps if app["models"]]

    def login(self, request: HttpRequest, extra_context: Any = None) -> Any:
        """With single sign-on there is one sign-in page, the desk's."""
        if not settings.OIDC_ISSUER:
            return super().login(request, extra_context)
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied(NOT_FOR_THEM)
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return ChangePassword.as_view(success_url=reverse("admin:index"))(request)
