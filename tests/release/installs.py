"""The package as a user gets it: in a clean environment, far from the checkout.

It downloads every dependency, so it runs apart from the other tests: `make installs`.
"""

import os
import re
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from tests.chat.travellers import SURNAMES
from tests.support.processes import MANAGE, Server

CHECKOUT = MANAGE.parent
DEFAULTS = dict.fromkeys(["DATA_DIR", "DATABASE_URL", "SECRET_KEY", "AUDIT_KEY"], "")


def uv(*arguments):
    subprocess.run([os.environ.get("UV", "uv"), "--quiet", *arguments], cwd=CHECKOUT, check=True)


def wheel(folder):
    uv("build", "--out-dir", folder)  # By way of the source archive, so that is checked too.
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


def test_the_pip_that_comes_with_python_3_12_1_resolves_the_dependencies(tmp_path):
    uv("venv", tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", "pip==23.2.1")
    command = [tmp_path / "venv/bin/pip", "install", "--dry-run", wheel(tmp_path)]

    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


def test_the_client_installs_with_only_httpx_and_is_typed(tmp_path):
    uv("build", "client", "--out-dir", tmp_path)
    uv("venv", tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", next(tmp_path.glob("*.whl")))
    use = "from rebooking_client import Gate; Gate('http://127.0.0.1:8000', 'a token')"

    subprocess.run([tmp_path / "venv/bin/python", "-c", use], cwd=tmp_path, check=True)

    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    assert (packages / "rebooking_client/py.typed").exists()
    assert not (packages / "django").exists()


def sign_in(browser, path, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(path).text)[1]
    return browser.post(path, data={**fields, "csrfmiddlewaretoken": token})


@pytest.mark.timeout(600)
@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_installed_demo_does_the_main_job(package, tmp_path):
    uv("venv", tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", package(tmp_path))
    rebooking = tmp_path / "venv/bin/rebooking"

    def user(name, role):
        command = [rebooking, "issue_token", name, "--role", role]
        environment = {"PATH": os.defpath}
        token = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        return SimpleNamespace(headers={"Authorization": f"Bearer {token.split()[-1]}"})

    server = Server(tmp_path, "demo", program=[rebooking], DEMO_PASSWORD="a password", **DEFAULTS)
    try:
        operator, reviewer = user("operator", "client"), user("reviewer", "reviewer")
        body = {"message": "The cheapest flight, please", "bookingRef": "BK-1002"}
        run_id = server.call(operator, "POST", "/runs", body).json()["runId"]
        card = server.run_until(operator, run_id, "pending_approval")["pendingApproval"]
        server.call(reviewer, "POST", f"/approvals/{card['approvalId']}", {"approved": True})
        server.run_until(operator, run_id, "completed")
        booking = server.call(operator, "GET", "/bookings/BK-1002").json()
        assert [charge["amount"] for charge in booking["charges"]] == [620]

        with httpx.Client(base_url=server.url, follow_redirects=True, timeout=30) as browser:
            trip = sign_in(browser, "/", reference="BK-1002", surname=SURNAMES["BK-1002"])
            desk = sign_in(browser, "/accounts/login/", username="admin", password="a password")
            pages = [trip, desk, browser.get("/admin/")]
            assert [page.raise_for_status().url.path for page in pages] == [
                "/",
                "/desk/",
                "/admin/",
            ]
            assert "BK-1002" in trip.text
            for page in pages:
                assets = set(re.findall(r'"(/static/[^"#]+)', page.text))
                assert {browser.get(path).status_code for path in assets} == {200}
    finally:
        server.stop()
