"""Bookings, flights and hotels, and the agent that works on them."""

AGENT = "rebooking"
