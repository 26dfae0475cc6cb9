from approvals.models.audit import AuditDetail, AuditEntry, AuditSeal
from approvals.models.cases import Case, Cause, Presence, Why
from approvals.models.deliveries import Delivery, Route
from approvals.models.gate import (
    AgentTotal,
    Approval,
    Budget,
    Closed,
    Control,
    Kind,
    Outcome,
    PolicyChange,
    Replacement,
    Use,
)
from approvals.models.people import Member, Role, Token

__all__ = [
    "AgentTotal",
    "Approval",
    "AuditDetail",
    "AuditEntry",
    "AuditSeal",
    "Budget",
    "Case",
    "Cause",
    "Closed",
    "Control",
    "Delivery",
    "Kind",
    "Member",
    "Outcome",
    "PolicyChange",
    "Presence",
    "Replacement",
    "Role",
    "Route",
    "Token",
    "Use",
    "Why",
]
