"""Sent inside the transaction of a change, in this order, each with `approval`."""

from django.dispatch import Signal

held = Signal()
"""It starts to wait for a person. Hold what it would buy, or raise `Unavailable` to undo it."""

released = Signal()
"""It will never buy. Give back whatever it holds, which may be nothing."""

answered = Signal()
"""It has stopped waiting, and belongs to no run: a gate client may be polling for it."""

changed = Signal()
"""Anything happened to it. Also carries `action`, its audit entry's name, and `actor`."""
