from approvals.management.commands import accept_audit_key
from rebooking.management.base import DatabaseCommand


class Command(DatabaseCommand, accept_audit_key.Command):
    checks_audit_key = False  # It is for a key that does not fit.
