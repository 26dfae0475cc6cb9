from typing import Any

from channels.routing import URLRouter
from django.urls import path, re_path

from approvals.desk.live.sockets import PageSocket
from approvals.desk.presence import DeskSocket
from approvals.desk.views.queue import QueueSocket
from rebooking.chat.access import TravellerSocket

ROUTES: dict[str, type[PageSocket]] = {
    "chat/live": TravellerSocket,
    "desk/live": DeskSocket,
    "desk/live/queue": QueueSocket,
    "desk/live/<uuid:approval_id>": DeskSocket,
}


def _app(socket: type[PageSocket]) -> Any:
    return socket.as_asgi()


known: list[Any] = [path(route, _app(socket)) for route, socket in ROUTES.items()]
sockets = URLRouter([*known, re_path("", _app(PageSocket))])
