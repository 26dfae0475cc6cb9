"""The waiting line, around a view that finishes when the test lets it."""

import asyncio
import socket
from threading import Thread
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from django.test import Client
from playwright.sync_api import expect

from rebooking.serving import line, refusals
from rebooking.serving.ranks import Rank
from rebooking.travel.models import Booking
from tests.support.api import Api
from tests.support.browser import check_accessible, signed_in
from tests.support.processes import eventually


class Site:
    def __init__(self):
        self.served, self.may_finish = [], asyncio.Event()
        transport = httpx.ASGITransport(line.InLine(self._view))
        self.client = httpx.AsyncClient(transport=transport, base_url="http://localhost")

    async def _view(self, scope, receive, send):
        self.served.append(name := scope["query_string"].decode())
        if name == "slow":
            await self.may_finish.wait()
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body"})

    async def send(self, name, path="/", **headers):
        """Returns once it is served or in line."""
        sent = asyncio.create_task(self.client.get(f"{path}?{name}", headers=headers))
        await asyncio.sleep(0.01)
        return sent


@pytest.fixture
def cookies(demo, reviewer):
    client = Client()
    client.post("/", {"reference": "BK-1002", "surname": Booking.objects.get(pk="BK-1002").surname})
    return SimpleNamespace(
        traveller=f"traveller={client.cookies['traveller'].value}",
        staff=f"sessionid={signed_in(reviewer.user).cookies['sessionid'].value}",
    )


def test_staff_and_purchases_go_first_and_a_made_up_rank_goes_last(cookies, reviewer, monkeypatch):
    monkeypatch.setattr(line, "PLACES", 1)
    monkeypatch.setattr(line, "SLOW_SECONDS", 60)
    monkeypatch.setitem(line.PATIENCE_SECONDS, Rank.STRANGER, 60)

    async def crowd():
        site = Site()
        for known in (reviewer.headers, {"Cookie": cookies.staff}, {"Cookie": cookies.traveller}):
            await (await site.send("earlier", **known))
        sent = [
            await site.send("slow"),
            await site.send("stranger"),
            await site.send("made-up", "/desk/", Cookie="sessionid=" + "a" * 32),
            await site.send("made-up", "/approvals/1", Authorization="Bearer rbk_guess"),
            await site.send("made-up", "/chat/choose", Cookie="traveller=" + "a" * 32),
            await site.send("traveller", Cookie=cookies.traveller),
            await site.send(
                "traveller", Cookie=cookies.traveller.replace("traveller", "sessionid")
            ),
            await site.send("purchase", "/chat/choose", Cookie=cookies.traveller),
            await site.send("desk", Cookie=cookies.staff),
            await site.send("decision", **reviewer.headers),
        ]
        assert site.served[3:] == ["slow"]
        site.may_finish.set()
        await asyncio.gather(*sent)
        return site.served[4:]

    first = ["desk", "decision", "purchase", "traveller", "traveller"]
    assert asyncio.run(crowd()) == [*first, "stranger", *["made-up"] * 3]


def test_a_provider_that_hangs_holds_up_only_single_sign_on():
    async def crowd():
        site = Site()
        sent = [await site.send("slow", "/accounts/sign-on/callback/") for _ in range(3)]
        await (await site.send("password", "/accounts/login/"))
        await (await site.send("stranger"))
        assert site.served == ["slow", "password", "stranger"]
        site.may_finish.set()
        await asyncio.gather(*sent)

    asyncio.run(crowd())


def test_slow_requests_hold_up_only_their_own_rank(cookies, monkeypatch):
    monkeypatch.setattr(line, "SLOW_SECONDS", 0.01)
    monkeypatch.setitem(line.PATIENCE_SECONDS, Rank.STAFF, 0.5)

    async def crowd():
        site = Site()
        await (await site.send("earlier", Cookie=cookies.staff))
        slow = [
            await site.send("slow", Cookie=cookies.staff) for _ in range(line.THREADS[Rank.STAFF])
        ]
        stranger = await (await site.send("stranger"))
        page = await (await site.send("late", Cookie=cookies.staff))
        call = await (await site.send("late", "/approvals", Cookie=cookies.staff))
        site.may_finish.set()
        await asyncio.gather(*slow)
        assert "late" not in site.served
        return stranger, page, call, await (await site.send("again", Cookie=cookies.staff))

    stranger, page, call, again = asyncio.run(crowd())
    assert [one.status_code for one in (stranger, page, call, again)] == [200, 429, 429, 200]
    assert page.headers["Refresh"] == page.headers["Retry-After"]
    assert call.json()["status"] == 429
    assert int(call.headers["Retry-After"]) > 0


def test_large_pushes_go_one_at_a_time_and_keep_nobody_waiting(monkeypatch):
    monkeypatch.setattr(line, "PLACES", 1)
    monkeypatch.setattr(line, "SLOW_SECONDS", 60)
    feed = Api("ops", "feed").headers
    large = {**feed, "Content-Length": str(line.BULK_BYTES + 1)}

    async def crowd():
        site = Site()
        await (await site.send("earlier", **feed))
        sent = [await site.send(name, **large) for name in ("slow", "large")]
        await asyncio.wait_for(await site.send("small", **feed), 10)
        site.may_finish.set()
        await asyncio.gather(*sent)
        return site.served

    assert asyncio.run(crowd()) == ["earlier", "slow", "small", "large"]


@pytest.fixture
def server(monkeypatch):
    """The real site in this process, where the test can close the line to strangers."""
    monkeypatch.setitem(line.PATIENCE_SECONDS, Rank.STRANGER, 0.05)
    monkeypatch.setattr(refusals, "RETRY_SECONDS", [2])
    running = uvicorn.Server(
        uvicorn.Config("rebooking.asgi:application", log_config=None, lifespan="off")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = Thread(target=running.run, args=[[listener]])
        thread.start()
        eventually(lambda: running.started)
        yield SimpleNamespace(url=url)
        running.should_exit = True
        thread.join()


def test_the_waiting_page_retries_and_keeps_what_was_typed(demo, server, visit, monkeypatch):
    surname = 'O’Brien & "Søn" <b>'
    Booking.objects.filter(pk="BK-1002").update(surname=surname)
    monkeypatch.setitem(line.THREADS, Rank.STRANGER, 0)
    page = visit(server, "/")
    expect(page.get_by_role("heading")).to_have_text("We are very busy right now")

    line.THREADS[Rank.STRANGER] = 1
    page.get_by_label("Booking reference").fill("BK-1002")
    page.get_by_label("Surname").fill(surname)
    line.THREADS[Rank.STRANGER] = 0
    page.get_by_role("button", name="Find my trip").click()
    expect(page.get_by_text("It has kept what you entered")).to_be_visible()
    page.wait_for_event("load")  # It was sent again, and had to wait again.
    page.evaluate("document.forms[0].dispatchEvent(new Event('submit'))")  # Stops its timer.
    check_accessible(page)
    page.get_by_role("button", name="Try now").click()
    foreign = {"Origin": "https://elsewhere.example"}
    assert "theirs" not in httpx.post(server.url, data={"a": "theirs"}, headers=foreign).text

    line.THREADS[Rank.STRANGER] = 1
    expect(page.locator("#trip")).to_be_visible()
