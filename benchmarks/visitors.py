"""People at a real server, without the cost of a browser."""

import threading
import time
from contextlib import closing, suppress
from urllib.parse import urlencode

from django.conf import settings
from django.test import Client
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.rig import Http
from tests.support.browser import signed_in

CSRF = "x" * 32
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def headers_of(client):
    cookies = {name: cookie.value for name, cookie in client.cookies.items()} | {"csrftoken": CSRF}
    return {"Cookie": "; ".join(map("=".join, cookies.items())), "X-CSRFToken": CSRF, **FORM}


def staff(user):
    return headers_of(signed_in(user))


def traveller(ref, surname):
    client = Client(SERVER_NAME=settings.ALLOWED_HOSTS[0])
    assert client.post("/", {"reference": ref, "surname": surname}).status_code == 302
    return headers_of(client)


def form(**fields):
    return urlencode(fields, doseq=True)


def ask(http, client, ref):
    """A traveller's message. Returns the request that it parked on, if any."""
    body = {"message": "Book the earliest flight, please.", "bookingRef": ref}
    return http.json("POST", "/runs", body, Prefer="wait=60", **client.headers)["pendingApproval"]


class Tab:
    """An open page. It follows its socket, and rests after a fetch, as static/js/live.js does."""

    def __init__(self, rig, port, page, socket, headers):
        self._http = rig.enter_context(closing(Http(port, **headers, **{"HX-Request": "true"})))
        self._page, self._seen, self._news = page, [], threading.Condition()
        origin = f"http://127.0.0.1:{port}"
        address = origin.replace("http", "ws") + socket
        self._socket = rig.enter_context(
            connect(address, origin=origin, additional_headers={"Cookie": headers["Cookie"]})
        )
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self):
        with suppress(ConnectionClosed, OSError):
            for word in self._socket:
                if word == "alive":
                    continue
                told = time.time()
                html = self._fetch() if word == "changed" else word
                with self._news:
                    self._seen.append((time.time(), html))
                    self._news.notify()
                time.sleep(min(time.time() - told, 2))

    def _fetch(self):
        with suppress(TimeoutError):
            while self._socket.recv(0):
                pass
        self._http.close()  # The server drops idle connections.
        return self._http.raw("GET", self._page).decode()

    def shows(self, *words):
        """When it first had any of these words."""

        def first():
            return next((at for at, html in self._seen if any(w in html for w in words)), None)

        with self._news:
            at = self._news.wait_for(first, 60)
            assert at, f"no page showed {words}"
            self._seen[:] = [seen for seen in self._seen if seen[0] >= at]
        return at
