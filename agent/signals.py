from django.dispatch import Signal

run_changed = Signal()
"""A run began, got a message, parked or ended. Sent inside the transaction, with `run`."""

person_asked = Signal()
"""A run ended by asking for a person. Sent inside the transaction, with `run`."""
