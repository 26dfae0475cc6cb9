from uuid import uuid4

import pytest
from django.contrib.auth.models import User
from django.test import Client

from approvals.models import Case
from tests.support.api import Api
from tests.support.browser import signed_in
from tests.support.desk import Desk, page_of, refund, words

PASSWORD = "a long password"


@pytest.fixture
def pages(reviewer):
    rejected, waiting = refund("ORDER-1"), refund("ORDER-2")
    reviewer.reject(rejected)
    case = f"cases/{Case.objects.get().pk}/"
    return ["", page_of(waiting), "cases/", case, "insights/"]


@pytest.fixture
def staff(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    for name in ("ann", "bob"):
        User.objects.create_user(name, password=PASSWORD, is_staff=True)


def sign_in(name, password, path="/accounts/login/", address="10.0.0.1"):
    fields = {"username": name, "password": password}
    return Client().post(path, fields, REMOTE_ADDR=address).status_code


def test_only_staff_open_the_desk(pages, reviewer, operator):
    superuser = signed_in(User.objects.create_superuser("root"))
    for path in pages:
        assert Client().get(f"/desk/{path}").url.startswith("/accounts/login/?next=")
        assert superuser.get(f"/desk/{path}").status_code == 403
        assert Desk(operator).get(path).status_code == 403
        assert Desk(reviewer).get(path).status_code == 200


def test_an_auditor_reads_everything_and_changes_nothing(pages):
    auditor = Desk(Api("auditor", "auditor"))
    _, approval, _, case, insights = pages
    assert all(auditor.get(path).status_code == 200 for path in pages)
    assert "Reject" not in auditor.reads(approval)
    attempts = {
        approval: ["approve", "reject", "extend", "consent"],
        case: ["claim", "close", "lift", "write"],
        insights: ["pause"],
        "several/": ["approve"],
        f"{case}book/": [""],
    }
    for path, steps in attempts.items():
        for step in steps:
            assert auditor.post(path, do=step, text="Hello").status_code == 403, (path, step)


def test_a_reviewer_sees_nothing_of_another_queue(pages):
    other = Desk(Api("other", "reviewer", queues=["premium"]))
    _, approval, cases, case, _ = pages
    assert "ORDER" not in other.reads() + other.reads(cases) + other.reads(view="decided")
    for path in (approval, case):
        assert other.get(path).status_code == other.post(path, do="approve").status_code == 404


def test_a_form_from_another_site_is_refused(reviewer):
    approval = refund()
    client = Client(enforce_csrf_checks=True)
    client.cookies = signed_in(reviewer.user).cookies
    response = client.post(f"/desk/{page_of(approval)}", {"do": "approve"})
    approval.refresh_from_db()
    assert (response.status_code, approval.outcome) == (403, "pending")
    assert "That form had expired" in words(response)


def test_a_decision_sent_after_signing_out_says_that_it_was_not_made(reviewer):
    desk, approval = Desk(reviewer), refund()
    desk.client.post("/accounts/logout/")
    assert "You were signed out, so nothing was changed." in words(desk.decide(approval, "approve"))
    approval.refresh_from_db()
    assert approval.is_pending


@pytest.mark.parametrize(
    "path",
    [
        "?page=0",
        "?page=x",
        "?view=odd",
        "?q=%00",
        f"?q={'x' * 101}",
        "cases/?view=x",
        "several/?id=x",
    ],
)
def test_a_bad_address_names_its_fault(reviewer, path):
    response = Desk(reviewer).client.get(f"/desk/{path}")
    assert response.status_code == 400
    assert b'class="notice error"' in response.content


def test_an_unknown_request_is_not_found(reviewer):
    assert "There is nothing here" in words(Desk(reviewer).get(f"approvals/{uuid4()}/"))


@pytest.mark.parametrize("path", ["/accounts/login/", "/admin/login/"])
def test_guessing_locks_one_name_at_one_address_for_a_while(staff, clock, path):
    assert [sign_in("ann", "wrong", path) for _ in range(5)] == [200, 200, 200, 200, 429]
    assert sign_in("ann", PASSWORD) == sign_in("ann", PASSWORD, path) == 429
    assert sign_in("bob", PASSWORD, path) == 302
    assert sign_in("ann", PASSWORD, path, address="10.0.0.2") == 302
    clock.shift(16 * 60)
    assert sign_in("ann", PASSWORD, path) == 302


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 5000])
def test_an_impossible_name_is_only_a_failed_sign_in(staff, name):
    assert sign_in(name, PASSWORD) == 200
