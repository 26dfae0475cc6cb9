"""Adding an airport that the published list lacks."""

import re
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest

from approvals import audit
from approvals.actors import Actor
from approvals.admin.stale import FreshForm, LockingAdmin
from rebooking.travel import airports
from rebooking.travel.models import Airport


def _zones() -> list[tuple[str, str]]:
    return [("", ""), *((name, name) for name in sorted(available_timezones()) if "/" in name)]


class AirportForm(FreshForm):
    zone = forms.ChoiceField(
        label="Time zone",
        choices=_zones,
        help_text="If you change it, import this airport's flights again.",
    )

    def clean_code(self) -> str:
        code: str = self.cleaned_data["code"].upper()
        if not re.fullmatch("[A-Z0-9]{3}", code):
            raise forms.ValidationError("Give three letters or digits.")
        if code in airports.known():
            raise forms.ValidationError(f"{code} is known already: {airports.find(code).name}.")
        return code


@admin.register(Airport)
class AirportAdmin(LockingAdmin):
    form = AirportForm
    list_display = ["code", "name", "city", "zone"]
    fields = ["code", "name", "city", "zone"]
    ordering = ["code"]

    def get_readonly_fields(self, request: HttpRequest, obj: Airport | None = None) -> list[str]:
        return ["code"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Airport | None = None) -> bool:
        return False  # Its flights' times could no longer be shown.

    def save_model(self, request: HttpRequest, obj: Airport, form: Any, change: bool) -> None:
        obj.save()
        action = "airport.edited" if change else "airport.added"
        saved = {"name": obj.name, "city": obj.city, "zone": obj.zone}
        audit.record(action, Actor.signed_in(request), subject=obj.pk, data=saved)
        transaction.on_commit(airports.forget_added)
