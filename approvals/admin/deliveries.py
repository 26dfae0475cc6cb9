import json
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from approvals.actors import Actor
from approvals.admin.stale import NeverRefilled
from approvals.models import Delivery
from approvals.notifications import resending


class DeliveryAdmin(NeverRefilled):
    list_display = ["created_at", "about", "subject", "address", "status", "sent_at", "error"]
    list_display_links = None
    list_filter = ["status", "topic"]
    search_fields = ["address", "=subject"]
    search_help_text = "By subject or address."
    actions = ["send_again"]
    ordering = ["-created_at"]
    show_full_result_count = False

    @admin.display(description="Topic", ordering="topic")
    def about(self, delivery: Delivery) -> str:
        return json.loads(delivery.body)["type"] if delivery.body else delivery.get_topic_display()

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def has_resend_permission(self, request: HttpRequest) -> bool:
        return super().has_change_permission(request)

    @admin.action(description="Send selected deliveries again", permissions=["resend"])
    def send_again(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> None:
        selected = queryset.count()
        waiting, needless = resending.send_again(queryset, actor=Actor.signed_in(request))
        counts = {
            "To be sent again": waiting,
            "No longer needed": needless,
            "Left alone, as they were not given up": selected - waiting - needless,
        }
        report = " ".join(f"{words}: {count}." for words, count in counts.items() if count)
        self.message_user(request, report, messages.SUCCESS if waiting else messages.WARNING)
