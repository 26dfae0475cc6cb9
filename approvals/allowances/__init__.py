"""Using an allowance: once, for exactly its call, and only while its quote still holds."""

from approvals.allowances.ending import fail
from approvals.allowances.intents import begin, finish, lose, settle
from approvals.allowances.purchase import META_KEY, use, use_locked

__all__ = ["META_KEY", "begin", "fail", "finish", "lose", "settle", "use", "use_locked"]
