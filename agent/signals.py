from django.dispatch import Signal

run_changed = Signal()
"""A run began, got a message, parked or ended. Sent inside the transaction, with `run`."""
