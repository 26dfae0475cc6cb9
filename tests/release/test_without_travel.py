"""TRAVEL=false, on a database of its own."""

import re
import sqlite3
from contextlib import closing

import httpx
import pytest

from tests.support.processes import manage

AIRLINE = re.compile(
    r"travell?er|(?<!re)booking|\brebook\b|flight|hotel|airline|airport|\bseats?\b|\btrips?\b",
    re.IGNORECASE,
)
PASSWORD = "a long enough password"
PAGES = [
    *("/desk/", "/desk/?view=decided", "/desk/cases/", "/desk/insights/", "/accounts/password/"),
    *("/admin/", "/admin/approvals/auditentry/", "/admin/auth/user/1/change/", "/openapi.json"),
    *("/admin/approvals/token/add/", "/admin/approvals/delivery/"),
]


@pytest.fixture
def site(tmp_path):
    return {"TRAVEL": "false", "DATA_DIR": tmp_path / "data", "DATABASE_URL": ""}


def words_of(response):
    assert response.status_code == 200, response.url
    return {found[0] for found in AIRLINE.finditer(response.text)}


def test_the_gate_and_its_desk_work_with_no_word_of_the_airline(site, serve):
    make = ["createsuperuser", "--noinput", "--username", "boss", "--email", "boss@example.com"]
    assert manage(*make, DJANGO_SUPERUSER_PASSWORD=PASSWORD, **site).returncode == 0
    token = manage("issue_token", "shop", "--role", "client", **site).stdout.split()[-1]
    url, bearer = serve(**site).url, {"Authorization": f"Bearer {token}"}
    call = {"tool": "refund", "arguments": {}, "subject": "order 7"}

    with httpx.Client(base_url=url, follow_redirects=True, timeout=30) as web:

        def post(path, **fields):
            return web.post(path, data={"csrfmiddlewaretoken": web.cookies["csrftoken"], **fields})

        asked = web.post("/gate/requests", json=call, headers=bearer).json()
        request_page = f"/desk/approvals/{asked['approvalId']}/"
        found = {"sign-in": words_of(web.get("/"))}
        assert post("/accounts/login/", username="boss", password=PASSWORD).url.path == "/desk/"
        found |= {path: words_of(web.get(path)) for path in [request_page, *PAGES]}
        found["rejected"] = words_of(post(request_page, do="reject"))
        [case] = set(re.findall(r"/desk/cases/[0-9a-f-]{36}/", web.get("/desk/cases/").text))
        found |= {path: words_of(web.get(path)) for path in (case, request_page, "/desk/cases/")}

        answer = web.get(f"/gate/requests/{asked['requestId']}", headers=bearer).json()
        assert (answer["outcome"], "bookingRef" in answer) == ("rejected", False)
        for path in ("/changes", "/bookings/BK-1001", "/desk/changes.csv", "/chat/send"):
            assert web.get(path, headers=bearer).status_code == 404, path
        assert web.post("/runs", json={"message": "Hello"}, headers=bearer).status_code == 400

    assert {page: words for page, words in found.items() if words} == {}
    assert not AIRLINE.search(manage("help", "--commands", **site).stdout)
    with closing(sqlite3.connect(site["DATA_DIR"] / "db.sqlite3")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
    assert "approvals_approval" in tables
    assert not [name for name in tables if name.startswith(("travel_", "chat_"))]
