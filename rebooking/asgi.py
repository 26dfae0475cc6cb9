"""The site as one ASGI application. A request passes through `pages` from the last line upwards."""

import os
from typing import Any

from a2wsgi import WSGIMiddleware
from channels.routing import ProtocolTypeRouter
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "rebooking.settings")
views: Any = get_wsgi_application()

from agent.gateway.http import Gateways  # noqa: E402
from approvals.api.long_poll import LongPolls  # noqa: E402
from rebooking.serving import bodies, line, routes, static  # noqa: E402

# Every view is synchronous, so Django's WSGI handler serves a request in one visit to a thread.
# Its ASGI handler makes two for each middleware.
pages: Any = WSGIMiddleware(views, workers=sum(line.THREADS.values()))
pages = line.InLine(pages)
pages = bodies.WholeBodies(pages)
pages = LongPolls(pages)
pages = static.StaticFiles(pages)
pages = Gateways(pages)

application = ProtocolTypeRouter({"http": pages, "websocket": routes.sockets})
