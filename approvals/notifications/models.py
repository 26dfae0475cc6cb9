from approvals.models import Delivery, Route

__all__ = ["Delivery", "Route"]
