"""Hints between two servers, through a real Redis."""

from contextlib import ExitStack

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.chat.travellers import Traveller
from tests.support.processes import eventually


def test_many_sockets_share_one_subscription_and_hear_another_server(demo, redis, serve):
    one, other = serve(REDIS_URL=redis.url), serve(REDIS_URL=redis.url)
    leaver, stayer = Traveller(), Traveller()
    with ExitStack() as stack:
        lost, *kept = [stack.enter_context(each.listen(one)) for each in [leaver] + [stayer] * 10]
        eventually(lambda: redis.client.pubsub_channels("*hints"))
        assert len(redis.client.pubsub_channels("rebooking*specific*")) == 1

        # Signing out leaves no audit entry, so only Redis can bring it.
        token = "x" * 32
        cookie = f"traveller={leaver.cookies['traveller'].value}; csrftoken={token}"
        httpx.post(f"{other.url}/chat/sign-out", headers={"Cookie": cookie, "X-CSRFToken": token})
        assert {socket.recv(10) for socket in kept} == {"changed"}
        with pytest.raises(ConnectionClosed):
            lost.recv(10)
