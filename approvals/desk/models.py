from approvals.models import Case, Cause, Presence, Why

__all__ = ["Case", "Cause", "Presence", "Why"]
