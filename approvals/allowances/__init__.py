"""Using an allowance: once, for exactly its call, and only while its quote still holds."""

from approvals.allowances.ending import fail
from approvals.allowances.intents import begin, finish, lose, settle
from approvals.allowances.purchase import META_KEY, use
from approvals.models import Approval
from approvals.quotes import Quote

__all__ = ["META_KEY", "begin", "fail", "finish", "lose", "settle", "use"]


def covers(approval: Approval, fresh: Quote) -> bool:
    """The same facts, at the same price or less."""
    return approval.quote.covers(fresh)
