"""The site's API: the gate's calls, the runs', and the airline's if it is installed."""

from django.conf import settings

from approvals.api.root import api

__all__ = ["api"]

for router in settings.API_ROUTERS:
    api.add_router("", router)
