import time
from contextlib import ExitStack, suppress
from uuid import uuid4

import httpx
import pytest
from django.contrib.auth.models import User
from django.db import transaction
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from approvals import audit
from approvals.actors import COMMAND
from approvals.desk.live.sockets import PageSocket
from approvals.models import Member
from tests.support.api import Api
from tests.support.browser import signed_in
from tests.support.desk import refund


def cookie_of(client):
    return {"Cookie": f"sessionid={client.cookies['sessionid'].value}"}


def listen(server, client=None, path="/desk/live", **options):
    address = server.url.replace("http", "ws") + path
    headers = cookie_of(client) if client else {}
    return connect(address, additional_headers=headers, **{"origin": server.url, **options})


def test_who_may_listen_and_for_how_long(serve, reviewer, operator):
    leavers = [signed_in(Api(name, "reviewer").user) for name in ("out", "inactive", "demoted")]
    server, staff = serve(), signed_in(reviewer.user)
    for client, options in (
        (None, {}),
        (signed_in(operator.user), {}),
        (staff, {"origin": "http://127.0.0.1:1"}),
        (staff, {"origin": None}),
        (staff, {"path": "/elsewhere"}),
    ):
        with pytest.raises(InvalidStatus, match="403"):
            listen(server, client, **options)

    with ExitStack() as stack:
        kept, *lost = [stack.enter_context(listen(server, each)) for each in (staff, *leavers)]
        leavers[0].post("/accounts/logout/")
        User.objects.filter(username="inactive").update(is_active=False)
        Member.objects.filter(user__username="demoted").update(roles=[])
        # This process is not the server's, so only the audit log can tell it.
        audit.record("flights.imported", COMMAND)

        assert kept.recv(20) == "changed"
        for socket in lost:
            with pytest.raises(ConnectionClosed):
                socket.recv(20)


def test_a_burst_reaches_fifty_sockets_merged_and_on_two_connections(serve, reviewer):
    server, staff = serve(DATABASE_POOL_SIZE=2), signed_in(reviewer.user)
    began = time.monotonic()
    with ExitStack() as stack:
        paths = [f"/desk/live/{uuid4()}" for _ in range(5)] + ["/desk/live"] * 45
        sockets = [stack.enter_context(listen(server, staff, path)) for path in paths]
        with transaction.atomic():
            approvals = [refund(f"ORDER-{number}") for number in range(100)]
        assert all(socket.recv(20) == "changed" for socket in sockets)
        page = httpx.get(f"{server.url}/desk/", headers=cookie_of(staff), timeout=30)
        assert f"({len(approvals)}) Queue" in page.text

        for approval in approvals[:40]:
            server.call(reviewer, "POST", f"/approvals/{approval.pk}", {"approved": True})
        heard = 1
        with suppress(TimeoutError):
            while sockets[-1].recv(0):
                heard += 1
        assert heard <= 1 + (time.monotonic() - began) / PageSocket.merge_seconds
    assert "Traceback" not in server.log.read_text()
