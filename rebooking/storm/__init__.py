"""Clearing a storm: everyone who is stranded, seated at once and approved with one decision."""

TOOL = "recovery_plan"
"""What a plan's own request is called at the gate."""
