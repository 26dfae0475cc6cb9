from typing import Any

from channels.routing import URLRouter
from django.apps import apps

from approvals.desk.live import routes
from approvals.desk.live.sockets import PageSocket

known: list[Any] = [*routes.urlpatterns]
if apps.is_installed("rebooking.chat"):
    from rebooking.chat.access import TravellerSocket

    known.append(TravellerSocket.at("chat/live"))

# Any other address is refused, where the router would raise.
sockets = URLRouter([*known, PageSocket.at(""), PageSocket.at("<path:unknown>")])
