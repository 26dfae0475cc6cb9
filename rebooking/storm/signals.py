from django.dispatch import Signal

lines_settled = Signal()
"""Sent with `lines`, inside the transaction that offered, booked or set them aside.

A plan's left-out lines are sent too, once it is approved, or at once if it seats nobody.
"""

plan_started = Signal()
"""Sent with `plan`, inside the transaction that made it."""
