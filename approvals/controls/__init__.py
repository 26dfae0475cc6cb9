"""A supervisor's pause and overrides. They shape new verdicts; those already given stand."""

from approvals.controls.changes import Override, end_override, override, pause, resume
from approvals.controls.current import InForce, in_force, reserve

__all__ = [
    "InForce",
    "Override",
    "end_override",
    "in_force",
    "override",
    "pause",
    "reserve",
    "resume",
]
