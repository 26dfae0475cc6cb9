from approvals.management.commands import verify_audit
from rebooking.management.base import DatabaseCommand


class Command(DatabaseCommand, verify_audit.Command):
    checks_audit_key = False  # It signs nothing, and is the way to try a key.
