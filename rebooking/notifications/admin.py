from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from rebooking.notifications.models import Delivery


@admin.register(Delivery)
class DeliveryAdmin(admin.ModelAdmin[Delivery]):
    list_display = ["created_at", "topic", "booking", "address", "status", "sent_at", "error"]
    list_display_links = None
    list_filter = ["status", "topic"]
    list_select_related = ["approval", "run__conversation"]
    search_fields = ["address"]
    ordering = ["-created_at"]
    show_full_result_count = False

    def booking(self, delivery: Delivery) -> str:
        about = delivery.run.conversation if delivery.run else delivery.approval
        return about.subject if about else ""

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission
