"""The wrong passwords that django-axes counts, and lifting the lock that they lead to."""

from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from approvals import audit
from approvals.actors import Actor


class FailedSignInAdmin(admin.ModelAdmin[AccessAttempt]):
    list_display = ["username", "ip_address", "wrong_passwords", "last_try", "locked"]
    list_display_links = None
    search_fields = ["username", "ip_address"]
    ordering = ["-attempt_time"]
    actions = ["unlock"]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        rule = (
            f"{settings.AXES_FAILURE_LIMIT} wrong passwords lock a username, from that address, "
            f"for {settings.AXES_COOLOFF_TIME.seconds // 60} minutes. Unlock it to end the wait."
        )
        return super().changelist_view(request, {"title": "Failed sign-ins", "subtitle": rule})

    def wrong_passwords(self, attempt: AccessAttempt) -> int:
        return int(attempt.failures_since_start)

    @admin.display(description="Last try (UTC)")
    def last_try(self, attempt: AccessAttempt) -> Any:
        return attempt.attempt_time

    def locked(self, attempt: AccessAttempt) -> str:
        is_recent = attempt.attempt_time > timezone.now() - settings.AXES_COOLOFF_TIME
        is_locked = is_recent and attempt.failures_since_start >= settings.AXES_FAILURE_LIMIT
        return "Yes" if is_locked else "No"

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def has_unlock_permission(self, request: HttpRequest) -> bool:
        return super().has_delete_permission(request)

    @admin.action(description="Unlock selected sign-ins", permissions=["unlock"])
    @transaction.atomic
    def unlock(self, request: HttpRequest, queryset: QuerySet[AccessAttempt]) -> None:
        tries = [f"{attempt.username} from {attempt.ip_address}" for attempt in queryset]
        if queryset.delete()[0]:
            audit.record("sign_in.unlocked", Actor.signed_in(request), note="; ".join(tries))
        self.message_user(request, f"Sign-ins unlocked: {len(tries)}.")
