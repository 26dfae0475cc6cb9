"""Put a tool behind the approval gate. The how-to is docs/own-agent.md."""

from rebooking_client.errors import AlreadyCalled, GateError, NothingDone, Refused
from rebooking_client.gate import Gate
from rebooking_client.values import Quote

__all__ = ["AlreadyCalled", "Gate", "GateError", "NothingDone", "Quote", "Refused"]
