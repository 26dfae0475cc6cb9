"""Scoring a model on scenarios, by what it did to the bookings."""
