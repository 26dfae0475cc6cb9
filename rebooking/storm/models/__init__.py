from rebooking.storm.models.plans import Line, Plan, Waiting

__all__ = ["Line", "Plan", "Waiting"]
