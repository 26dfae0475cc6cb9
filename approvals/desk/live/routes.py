"""The desk's sockets, for a project's `URLRouter`. Without them the desk polls."""

from typing import Any

from approvals.desk.presence import DeskSocket
from approvals.desk.views.queue import QueueSocket

urlpatterns: list[Any] = [
    DeskSocket.at("desk/live"),
    QueueSocket.at("desk/live/queue"),
    DeskSocket.at("desk/live/<uuid:approval_id>"),
]
