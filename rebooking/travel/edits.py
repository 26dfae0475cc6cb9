"""The admin's forms for putting a flight or a hotel right by hand."""

from datetime import datetime, timedelta
from typing import Any

from django import forms

from approvals.admin.stale import FreshForm
from rebooking.imports import times
from rebooking.travel import airports
from rebooking.travel.models import Flight


class StockForm(FreshForm):
    also_watched = ["currency", "counted_at"]


class FlightForm(StockForm):
    """Times are written as in a file: by the clock of their airport."""

    also_watched = [*StockForm.also_watched, "origin", "destination"]

    departs = forms.CharField(
        label="Departs (local)",
        max_length=50,
        help_text="Year-month-day and time. A later time marks a scheduled flight as delayed.",
    )
    arrives = forms.CharField(label="Arrives (local)", max_length=50)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.airports = {"departs": self.instance.origin, "arrives": self.instance.destination}
        written = {n: _written(self.initial[n], airport) for n, airport in self.airports.items()}
        self.initial = {**self.initial, **written}

    def clean_departs(self) -> datetime:
        return self._moment("departs")

    def clean_arrives(self) -> datetime:
        return self._moment("arrives")

    def _moment(self, name: str) -> datetime:
        if name not in self.changed_data:
            stored: datetime = getattr(self.instance, name)
            return stored
        text = self.cleaned_data[name]
        try:
            return times.in_utc(times.read(text, lambda: ""), self.airports[name])
        except ValueError as cause:
            raise forms.ValidationError(f"“{text}” {cause}.") from None

    def clean(self) -> None:
        super().clean()
        flight, typed = self.instance, self.cleaned_data
        if self.errors:
            return
        if not timedelta(0) < typed["arrives"] - typed["departs"] <= timedelta(hours=48):
            self.add_error("arrives", "This is not within 48 hours after the departure.")
        elif "departs" in self.changed_data and typed["status"] == Flight.Status.SCHEDULED:
            if typed["departs"] > flight.departs and "status" not in self.changed_data:
                typed["status"] = Flight.Status.DELAYED
            else:
                flight.scheduled_departs = typed["departs"]


def _written(moment: datetime, airport: str) -> str:
    return f"{airports.local(moment, airport):%Y-%m-%d %H:%M}"
