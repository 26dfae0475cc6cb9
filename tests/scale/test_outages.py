"""The database failing under one process. tests/scale/faults.py restarts a real one."""

import time
from uuid import UUID

import pytest
from django.db import OperationalError, connection

from agent import leases
from agent.models import Run
from approvals import sweeper
from approvals.background import outages
from rebooking.travel import tools
from rebooking.travel.purchases import Purchase
from tests.support.rules import check_rules
from tests.support.scripts import call, rebook
from tests.support.stories import ask, charges, drain


def refuse(*_):
    raise OperationalError("the server closed the connection")


@pytest.fixture(autouse=True)
def no_outage_is_remembered(monkeypatch):
    monkeypatch.setattr(outages, "_down_at", outages._down_at)


def test_a_purchase_outlives_more_outages_than_it_would_crashes(parked, reviewer, monkeypatch):
    reviewer.approve(parked)
    with monkeypatch.context() as broken:
        broken.setattr(Purchase, "make", refuse)
        for _ in range(4):
            drain()
            leases.hand_back_dropped()
    assert charges() == []

    drain()

    assert (Run.objects.get().state, charges()) == ("completed", [620])
    check_rules()


def test_the_model_is_not_told_that_a_search_failed(demo, model, operator, monkeypatch):
    def then_the_database_goes(prompt):
        monkeypatch.setattr(tools, "alternatives", refuse)
        return call("search_alternatives", order="cheapest")

    run = ask(operator, model, then_the_database_goes)

    assert (run["state"], len(model.prompts)) == ("running", 1)


def test_an_outage_is_not_working_time(demo, model, operator, settings):
    settings.RUN_TIMEOUT_SECONDS = 2

    def answer_after_an_outage(prompt):
        outages.note_down()
        time.sleep(2.1)
        outages.note_up()
        return rebook("FL-301")

    assert ask(operator, model, answer_after_an_outage)["state"] == "pending_approval"


def test_a_lease_that_lapsed_in_an_outage_is_no_crash(demo, operator, clock):
    with leases.claim(UUID(operator.say("Please help.", "BK-1002")["runId"])) as lease:
        assert lease
    clock.shift(20)
    outages.note_down()
    outages.note_up()

    sweeper.sweep()

    assert Run.objects.values_list("lease", "lost_leases").get() == (None, 0)


def test_connections_that_the_server_closed_are_never_handed_out():
    if connection.vendor != "postgresql":
        pytest.skip("needs PostgreSQL: run `.ci/with-postgres make test`")
    others = [connection.copy() for _ in range(4)]
    for step in ("ensure_connection", "close"):
        for other in others:
            getattr(other, step)()
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        assert cursor.rowcount >= 3

    for _ in others:
        connection.close()
        assert not Run.objects.exists()


@pytest.mark.parametrize("path", ["/desk/", "/admin/", "/health"])
def test_pages_answer_503(path, client, reviewer):
    client.force_login(reviewer.user)
    client.raise_request_exception = False
    assert client.get(path).status_code in (200, 302)

    with connection.execute_wrapper(refuse):
        answer = client.get(path)

    assert (answer.status_code, answer["Retry-After"]) == (503, "5")
