"""Too long for every commit: `make chaos` kills real servers at random, under load."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from agent.failures import KeptCrashing
from agent.models import Run
from approvals.models import Approval, Case
from rebooking.travel.models import Change
from tests.support.processes import eventually
from tests.support.rules import check_rules
from tests.support.stories import strand

KILLS = int(os.environ.get("KILLS", 200))
TRAVELLERS_A_KILL = 40


@pytest.mark.timeout(0)
def test_servers_killed_at_random(demo, operator, reviewer, serve):
    waiting = iter(strand(KILLS * TRAVELLERS_A_KILL))
    accepted, approved = set(), set()

    def traveller(server, client):
        for ref in waiting:
            body = {"message": "The cheapest flight, please", "bookingRef": ref}
            answer = client.post(f"{server.url}/runs", json=body, headers=operator.headers)
            accepted.add(answer.raise_for_status().json()["runId"])
            time.sleep(0.15)

    def desk(server, client):
        while True:
            cards = client.get(f"{server.url}/approvals", headers=reviewer.headers).json()
            for card in cards:
                path = f"{server.url}/approvals/{card['approvalId']}"
                answer = client.post(path, json={"approved": True}, headers=reviewer.headers)
                assert answer.status_code in (200, 409)
                if answer.status_code == 200:
                    assert card["approvalId"] not in approved
                    approved.add(card["approvalId"])
            time.sleep(0.05)

    def until_killed(user, server):
        with suppress(httpx.TransportError), httpx.Client(timeout=60) as client:
            user(server, client)

    chance, interrupted = random.Random(1), 0
    for _ in range(KILLS):
        server = serve(LEASE_SECONDS=2, APPROVAL_TIMEOUT_SECONDS=86400)
        with ThreadPoolExecutor() as pool:
            users = [pool.submit(until_killed, user, server) for user in [traveller, desk] * 2]
            time.sleep(chance.uniform(0.3, 2.5))
            server.kill()
        for user in users:
            user.result()
        interrupted += Run.objects.exclude(lease=None).count()

    server = serve(APPROVAL_TIMEOUT_SECONDS=86400)

    def all_ended():
        for approval in Approval.objects.filter(outcome="pending"):
            assert str(approval.pk) not in approved
            reviewer.approve(approval)
        return not Run.objects.filter(finished_at=None).exists()

    eventually(all_ended, 300)
    check_rules()
    runs = dict(Run.objects.values_list("pk", "state"))
    bought = Counter(Change.objects.values_list("booking", flat=True))
    print(f"\n{KILLS} kills, {interrupted} passes cut short, {len(approved)} approvals answered")
    print(f"runs: {dict(Counter(runs.values()))}; charges: {bought.total()}")
    assert interrupted
    assert accepted <= set(map(str, runs))
    assert approved <= {str(a.pk) for a in Approval.objects.filter(outcome="approved")}
    assert max(bought.values()) == 1
    assert bought.total() == Counter(runs.values())["completed"]
    # A run that is killed three times in a row gives up, and hands its traveller to a person.
    for run in Run.objects.exclude(conversation__subject__in=Change.objects.values("booking")):
        assert run.error == str(KeptCrashing())
        assert Case.objects.filter(subject=run.conversation.subject, closed_at=None).exists()
