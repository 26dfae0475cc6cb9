from approvals.management.commands import replay_policy
from rebooking.management.base import DatabaseCommand


class Command(DatabaseCommand, replay_policy.Command):
    checks_audit_key = False  # It signs nothing.
