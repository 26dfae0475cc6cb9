from approvals.management.commands import issue_token
from rebooking.management.base import DatabaseCommand


class Command(DatabaseCommand, issue_token.Command):
    checks_audit_key = False  # The command does.
