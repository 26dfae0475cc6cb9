"""Records come from files. Between files, a status, time, stock or price can be put right here."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import models
from django.forms import ModelForm
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import URLPattern, path

from approvals import audit
from approvals.actors import Actor
from approvals.admin.stale import LockingAdmin
from approvals.money import money
from rebooking.imports import cells, kinds, uploads
from rebooking.travel import (
    airport_admin,  # noqa: F401
    airports,
    edits,
    signals,
    stock,
    wording,
)
from rebooking.travel.models import Booking, Change, Flight, Hotel, Leg

LOCAL_TIME = "%a %d %b %Y, %H:%M"


class Records(LockingAdmin):
    editable: list[str] = []
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    formfield_overrides = {
        models.DecimalField: {"min_value": 0, "max_value": cells.MAX_PRICE},
        models.PositiveIntegerField: {"max_value": kinds.MAX_STOCK},
    }

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(self.editable) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [str(name) for name in self.fields or [] if name not in self.editable]

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        stored = self.model.objects.values().get(pk=obj.pk)
        pairs = {name: [old, getattr(obj, name)] for name, old in stored.items()}
        if changes := {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}:
            obj.save(update_fields=changes)
            action, actor = f"{self.opts.model_name}.edited", Actor.signed_in(request)
            audit.record(action, actor, subject=obj.pk, data={"id": obj.pk, **changes})


class Imported(Records):
    kind: type[kinds.Kind]
    change_list_template = "admin/travel/list.html"
    ordering = ["pk"]

    def get_urls(self) -> list[URLPattern]:
        name = f"travel_{self.opts.model_name}_upload"
        return [
            path("upload/", self.admin_site.admin_view(self.upload), name=name),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"may_upload": self.may_upload(request)})

    def may_upload(self, request: HttpRequest) -> bool:
        model = self.opts.model_name
        return request.user.has_perms([f"travel.add_{model}", f"travel.change_{model}"])

    def upload(self, request: HttpRequest) -> HttpResponseBase:
        if not self.may_upload(request):
            raise PermissionDenied
        context = {"opts": self.opts, "title": f"Import {self.kind.name}"}
        return uploads.page(request, self.kind, self.admin_site.each_context(request) | context)

    @admin.display(description="Price", ordering="price")
    def cost(self, record: Flight | Hotel) -> str:
        return money(record.price, record.currency)


@admin.register(Flight)
class FlightAdmin(Imported):
    kind = kinds.Flights
    form = edits.FlightForm
    list_display = ["id", "status", "number", "route", "leaves", "lands", "cabin"]
    list_display += ["seats_left", "cost"]
    fields = [
        *("id", "number", "route", "cabin", "status", "departs", "arrives", "planned"),
        *("seats", "counted_at", "seats_left", "price", "currency"),
    ]
    editable = ["status", "departs", "arrives", "seats", "price"]
    list_filter = ["status"]
    search_fields = ["^id", "=number", "=origin", "=destination"]
    search_help_text = "By id, number or airport."

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[Flight]:
        return Flight.objects.annotate(left=stock.seats_left())

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        if not self.has_change_permission(request, obj):
            kwargs["form"] = ModelForm  # Ours needs its fields, and a reader's form has none.
        return super().get_form(request, obj, change, **kwargs)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if self.has_change_permission(request, obj):
            return self.fields
        # Django would show a reader these two in UTC.
        local = {"departs": "leaves", "arrives": "lands"}
        return [local.get(str(name), name) for name in self.fields]

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if {"status", "departs", "arrives"} & set(form.changed_data):
            actor = Actor.signed_in(request)
            signals.flights_changed.send(Flight, flight_ids=[obj.pk], actor=actor)

    @admin.display(ordering="origin")
    def route(self, flight: Flight) -> str:
        return f"{flight.origin} → {flight.destination}"

    @admin.display(description="Scheduled to depart (local)")
    def planned(self, flight: Flight) -> str:
        return airports.local(flight.scheduled_departs, flight.origin).strftime(LOCAL_TIME)

    @admin.display(description="Departs (local)", ordering="departs")
    def leaves(self, flight: Flight) -> str:
        return airports.local(flight.departs, flight.origin).strftime(LOCAL_TIME)

    @admin.display(description="Arrives (local)", ordering="arrives")
    def lands(self, flight: Flight) -> str:
        return airports.local(flight.arrives, flight.destination).strftime(LOCAL_TIME)

    def seats_left(self, flight: Any) -> int:
        return int(max(flight.left, 0))


@admin.register(Hotel)
class HotelAdmin(Imported):
    kind = kinds.Hotels
    form = edits.StockForm
    list_display = ["id", "name", "airport", "rooms", "cost"]
    fields = ["id", "name", "airport", "address", "phone"]
    fields += ["rooms", "counted_at", "price", "currency"]
    editable = ["rooms", "price"]
    search_fields = ["^id", "name", "=airport"]


class Legs(admin.TabularInline[Leg, Booking]):
    model = Leg
    fields = ["flight", "stranded_at"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True  # To whoever may see the booking.


@admin.register(Booking)
class BookingAdmin(Imported):
    kind = kinds.Bookings
    list_display = ["ref", "surname", "given_name", "passengers", "priority", "needs"]
    fields = ["ref", "surname", "given_name", "email", "passengers", "unseated", "cabin"]
    fields += ["paid", "priority", "needs", "refunded_at"]
    search_fields = ["=ref", "^surname", "=legs__flight__id"]
    search_help_text = "By reference, surname or flight id."
    inlines = [Legs]

    @admin.display(description="Fare")
    def paid(self, booking: Booking) -> str | None:
        return None if booking.fare is None else money(booking.fare, booking.currency)


@admin.register(Change)
class ChangeAdmin(Records):
    list_display = ["at", "booking", "kind", "what", "passengers", "charge", "ticketing"]
    fields = ["at", "booking", "kind", "what", "passengers", "charge", "approval_id"]
    fields += ["ticketing", "reference"]
    list_filter = ["kind", "ticketing"]
    list_select_related = ["booking"]
    search_fields = ["=booking__ref"]
    ordering = ["-pk"]

    def what(self, change: Change) -> str:
        if change.hotel_id and change.first_night:
            return wording.stay(change.hotel_id, change.first_night, change.nights, change.rooms)
        return " → ".join(
            " ".join(ids) for ids in (change.old_flight_ids, change.new_flight_ids) if ids
        )

    def charge(self, change: Change) -> str | None:
        return None if change.amount is None else money(change.amount, change.currency)
