from approvals.desk.cases import mark_read
from rebooking.travel.desk.replies import receive, stop_awaiting

__all__ = ["mark_read", "receive", "stop_awaiting"]
