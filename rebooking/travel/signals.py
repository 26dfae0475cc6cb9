"""Changes to travel records that someone must follow up. Send each inside its transaction."""

from django.dispatch import Signal

flights_changed = Signal()
"""The status or times of flights were saved. Sent with `flight_ids`, any number, and `actor`."""

party_outgrew_seats = Signal()
"""A rebooked party now has more people than we bought seats for. Sent with `ref` and `actor`."""
