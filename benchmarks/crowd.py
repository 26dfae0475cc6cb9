"""Thousands of browsers on one event loop, at as little cost to the servers' cores as can be."""

import asyncio
import json
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from html import unescape
from urllib.parse import urlencode

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

POLL_SECONDS = 3  # Of a page without a socket.


@dataclass
class Tally:
    statuses: Counter = field(default_factory=Counter)
    seconds: list = field(default_factory=list)
    """Of each request that was served."""
    waiting_pages: int = 0
    sockets: int = 0
    finished: list = field(default_factory=list)
    """When each traveller had their answer."""
    taps: list = field(default_factory=list)
    """Seconds from a tap to its outcome on the page."""
    decisions: list = field(default_factory=list)

    @property
    def errors(self):
        return sum(count for status, count in self.statuses.items() if status >= 500)


class Browser:
    """One kept-alive connection with its cookies. Like our pages, it retries what must wait."""

    def __init__(self, port, tally, **headers):
        self.port, self.tally, self.cookies = port, tally, {}
        self.origin = f"http://127.0.0.1:{port}"
        self.headers = {"Host": f"127.0.0.1:{port}", "Origin": self.origin, **headers}
        self._reader = self._writer = None

    async def fetch(self, path, body=None, **headers):
        """A POST if there is a `body`. Returns the status and the text."""
        while True:
            began = time.monotonic()
            status, head, text = await self._exchange(path, body, headers)
            self.tally.statuses[status] += 1
            if not (pause := re.search(r"retry-after: (\d+)", head)):
                self.tally.seconds.append(time.monotonic() - began)
                return status, text
            self.tally.waiting_pages += status == 429
            self.close()
            await asyncio.sleep(int(pause[1]))

    async def submit(self, path, page, fields, **headers):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[1]
        body = urlencode({"csrfmiddlewaretoken": token, **fields})
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        return await self.fetch(path, body, **headers)

    async def listen(self, path):
        """The page's socket, or None if it is refused."""
        address, cookies = f"ws://127.0.0.1:{self.port}{path}", {"Cookie": self._cookie()}
        with suppress(WebSocketException, OSError):
            return await connect(
                address,
                origin=self.origin,
                additional_headers=cookies,
                ping_interval=None,
                close_timeout=0,
                proxy=None,
            )

    def close(self):
        if self._writer:
            self._writer.close()
        self._reader = self._writer = None

    def _cookie(self):
        return self.headers.get("Cookie") or "; ".join(map("=".join, self.cookies.items()))

    async def _exchange(self, path, body, more):
        content = (body or "").encode()
        headers = {**self.headers, **more, "Cookie": self._cookie(), "Content-Length": len(content)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        request = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\n{lines}\r\n".encode()
        was_idle = self._writer is not None
        if not was_idle:
            self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self.port)
        try:
            if self._reader.at_eof():
                raise ConnectionResetError
            self._writer.write(request + content)
            head = (await self._reader.readuntil(b"\r\n\r\n")).decode("latin-1")
        except (asyncio.IncompleteReadError, ConnectionError):
            self.close()
            if was_idle:  # The server drops idle connections.
                return await self._exchange(path, body, more)
            raise
        self.cookies.update(re.findall(r"set-cookie: (\w+)=([^;]*)", head))
        length = re.search(r"content-length: (\d+)", head)
        text = await self._reader.readexactly(int(length[1]) if length else 0)
        return int(head[9:12]), head, text.decode()


async def traveller(port, tally, ref, surname, on_answer=lambda: None):
    """Signs in, taps the first card, and then leaves the page open until cancelled."""
    browser, socket, cached = Browser(port, tally), None, set()
    here, htmx = f"?booking={ref}", {"HX-Request": "true"}

    async def load():
        status, page = await browser.fetch("/")
        assert status == 200, status
        for asset in {*re.findall(r'"(/static/[^"#]+)', page)} - cached:
            cached.add(asset)
            await browser.fetch(asset)
        return page

    async def next_page():
        if socket:
            while await socket.recv() == "alive":
                pass
        else:
            await asyncio.sleep(POLL_SECONDS)
        return (await browser.fetch(f"/{here}", **htmx))[1]

    try:
        status, _ = await browser.submit("/", await load(), {"reference": ref, "surname": surname})
        assert status == 302, status
        page = await load()
        socket = await browser.listen(f"/chat/live{here}")
        tally.sockets += bool(socket)
        version = re.search(r'data-version="([^"]*)"', page)
        await browser.fetch(f"/{here}", **htmx, **{"X-Page-Version": version and version[1]})
        if card := re.search(r'name="card" value="([^"]+)"', page):
            after = re.search(r'name="after" value="([^"]*)"', page)[1]
            fields, tapped = {"card": unescape(card[1]), "after": after}, time.monotonic()
            status, _ = await browser.submit(f"/chat/choose{here}", page, fields, **htmx)
            assert status == 200, status
            while 'class="progress' in (page := await next_page()):
                pass
            assert 'id="next"' in page, page[:200]
            tally.taps.append(time.monotonic() - tapped)
        tally.finished.append(time.monotonic())
        on_answer()
        while True:
            await next_page()
    finally:
        browser.close()
        if socket:
            socket.transport.abort()


async def desk(port, tally, cookie):
    """An open queue. Its socket brings the new rows, or says to fetch them."""
    browser = Browser(port, tally, Cookie=cookie)
    assert (await browser.fetch("/desk/"))[0] == 200
    async with await browser.listen("/desk/live/queue") as socket:
        async for word in socket:
            if word == "changed":
                await browser.fetch("/desk/", **{"HX-Request": "true"})


async def reviewer(port, tally, headers):
    """Approves whatever waits, through the API."""
    browser = Browser(port, tally, **headers, **{"Content-Type": "application/json"})
    while True:
        for waiting in json.loads((await browser.fetch("/approvals?kind=review"))[1]):
            began = time.monotonic()
            await browser.fetch(f"/approvals/{waiting['approvalId']}", '{"approved": true}')
            tally.decisions.append(time.monotonic() - began)
        await asyncio.sleep(0.5)
