"""The HTTP calls for bookings and changes."""
