import pytest
from django.contrib.auth.models import User
from django.test import Client

from approvals.actors import COMMAND
from approvals.models import Approval, Member, Token
from approvals.people import accounts
from rebooking.serving.api import api
from tests.support.api import Api
from tests.support.processes import manage

STAFF = {"reviewer", "supervisor", "auditor"}
DECIDERS = {"reviewer", "supervisor"}


def test_every_call_but_health_needs_a_token():
    statuses = {
        (method, path): Client().generic(method.upper(), path).status_code
        for path, methods in api.get_openapi_schema()["paths"].items()
        for method in methods
    }

    assert statuses.pop(("get", "/health")) == 200
    assert set(statuses.values()) == {401}


@pytest.mark.parametrize(
    ("method", "path", "body", "allowed"),
    [
        ("POST", "/runs", {"message": "Hello"}, {"client"}),
        ("GET", "/runs/{a.run_id}", None, STAFF),
        ("GET", "/approvals", None, STAFF),
        ("GET", "/approvals/{a.pk}", None, STAFF),
        ("POST", "/approvals/{a.pk}", {"approved": True}, DECIDERS),
        ("POST", "/approvals/{a.pk}/edit", {"arguments": {"flight_id": "FL-302"}}, DECIDERS),
        ("POST", "/approvals/{a.pk}/extend", None, DECIDERS),
        ("GET", "/bookings/BK-1002", None, STAFF | {"client"}),
        ("GET", "/controls", None, STAFF),
        ("PUT", "/controls/pause", None, {"supervisor"}),
    ],
)
def test_who_may_call_what(parked, method, path, body, allowed):
    statuses = {
        role: Api(f"a {role}", role).call(method, path.format(a=parked), body).status_code
        for role in ("client", "auditor", "reviewer", "supervisor")
    }

    assert {role for role, status in statuses.items() if status not in (403, 404)} == allowed


@pytest.mark.parametrize(
    "take_away",
    [
        lambda: accounts.revoke_token(Token.objects.get(role="reviewer"), actor=COMMAND),
        lambda: User.objects.update(is_active=False),
        lambda: Member.objects.update(roles=["auditor"]),
    ],
    ids=["revoked", "deactivated", "role removed"],
)
def test_a_token_stops_working(parked, reviewer, take_away):
    assert reviewer.get("/approvals").status_code == 200

    take_away()

    assert reviewer.approve(parked).status_code == 401
    assert Approval.objects.get().outcome == "pending"


def test_a_token_has_one_role_even_if_its_user_gains_another(parked):
    old = Api("both", "client")
    Api("both", "reviewer")

    assert old.approve(parked).status_code == 403


def test_issue_token_prints_a_working_token_that_is_not_stored():
    issued = manage("issue_token", "sam", "--role", "reviewer", "--ceiling", "700")

    secret = issued.stdout.splitlines()[-1]
    actor = accounts.bearer_of(secret)
    assert (actor.roles, actor.ceilings) == ({"reviewer"}, {"USD": 700})
    assert secret not in str(Token.objects.values().get())
    assert not User.objects.get().has_usable_password()
