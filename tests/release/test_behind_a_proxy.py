"""A real server with an https SITE_URL. The test is the proxy, on a loopback address of its own."""

import re
import secrets
import socket

import httpx
import pytest
from axes.models import AccessAttempt

from approvals.models import AuditDetail
from tests.support.processes import Server, manage

SITE = "https://rebook.example"
PROXY, VISITOR = "127.0.0.2", "198.51.100.7"
# A proxy appends the address that it saw to whatever the visitor wrote.
FORWARDED = {
    "Host": "rebook.example",
    "X-Forwarded-For": f"203.0.113.9, {VISITOR}",
    "X-Forwarded-Proto": "https",
}


@pytest.fixture(scope="module")
def url(django_db_setup, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("proxied")
    server = Server(folder, port=port, SITE_URL=SITE, TRUSTED_PROXIES=f"10.0.0.0/8, {PROXY}")
    yield f"http://127.0.0.1:{port}"
    server.stop()


def connect(url, address=PROXY, headers=FORWARDED):
    transport = httpx.HTTPTransport(local_address=address)
    return httpx.Client(base_url=url, headers=headers, transport=transport, timeout=30)


@pytest.mark.parametrize(("peer", "recorded"), [(PROXY, VISITOR), ("127.0.0.1", "127.0.0.1")])
def test_only_a_trusted_proxy_may_name_the_visitor(url, demo, reviewer, supervisor, peer, recorded):
    with connect(url, peer) as client:
        client.put("/controls/pause", headers=supervisor.headers).raise_for_status()
        form = client.get("/accounts/login/")
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form.text)[1]
        client.post(
            "/accounts/login/",
            data={"username": "reviewer", "password": "wrong", "csrfmiddlewaretoken": token},
            headers={"Origin": SITE, "Cookie": f"csrftoken={form.cookies['csrftoken']}"},
        )

    assert AccessAttempt.objects.get().ip_address == recorded
    assert set(AuditDetail.objects.exclude(address="").values_list("address")) == {(recorded,)}


def test_only_health_is_answered_over_plain_http(url):
    with connect(url, headers={}) as client:
        assert client.get("/health").status_code == 200
        assert client.get("/desk/").headers["Location"].startswith("https://")


@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_oversized_body_is_refused(url, operator, is_chunked):
    def post(path):
        body = b"x" * 300_000
        with connect(url) as client:
            return client.post(path, content=iter([body]) if is_chunked else body)

    refused = post("/runs")

    assert refused.status_code == 400
    assert refused.headers["Content-Type"] == "application/problem+json"
    assert post("/accounts/login/").status_code == 413
    assert post("/admin/travel/flight/upload/").status_code != 413


@pytest.mark.parametrize(
    ("path", "status"), [("/runs", 400), ("/admin/travel/flight/upload/", 413)]
)
def test_a_declared_length_is_refused_before_any_of_the_body(url, path, status):
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 30) as link:
        link.sendall(f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {10**9}\r\n\r\n".encode())

        assert link.recv(12) == f"HTTP/1.1 {status}".encode()


def test_djangos_deployment_checks_are_clean():
    done = manage("check", "--deploy", SITE_URL=SITE, SECRET_KEY=secrets.token_hex(32))

    assert done.stdout.startswith("System check identified no issues"), done.stderr


def test_a_proxy_must_be_an_address_or_a_network():
    done = manage("check", TRUSTED_PROXIES="*")

    assert done.returncode == 1
    assert "TRUSTED_PROXIES" in done.stderr
