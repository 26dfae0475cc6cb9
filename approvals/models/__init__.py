from approvals.models.audit import AuditDetail, AuditEntry, AuditSeal
from approvals.models.gate import Approval, Budget, Control, Kind, Outcome, Replacement, Use
from approvals.models.people import Member, Role, Token

__all__ = [
    "Approval",
    "AuditDetail",
    "AuditEntry",
    "AuditSeal",
    "Budget",
    "Control",
    "Kind",
    "Member",
    "Outcome",
    "Replacement",
    "Role",
    "Token",
    "Use",
]
