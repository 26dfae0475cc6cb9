import os

import django
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.contrib.staticfiles import finders
from django.utils.module_loading import import_string
from servestatic import ServeStaticASGI

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "rebooking.settings")
django.setup(set_prefix=False)

# Static files are served from where they lie, before Django sees the request.
pages = ServeStaticASGI(import_string("rebooking.serving.handler.Handler")())
for root in {str(storage.location) for f in finders.get_finders() for _, storage in f.list([])}:
    pages.add_files(root, prefix=settings.STATIC_URL)

application = ProtocolTypeRouter(
    {"http": pages, "websocket": import_string("rebooking.serving.routes.sockets")}
)
