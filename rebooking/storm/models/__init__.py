from rebooking.storm.models.notices import Notice
from rebooking.storm.models.plans import Line, Plan, Waiting

__all__ = ["Line", "Notice", "Plan", "Waiting"]
