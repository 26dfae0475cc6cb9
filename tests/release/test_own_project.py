"""docs/own-project.md, followed in a new Django project that has only `approvals`."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
from playwright.sync_api import expect

from tests.support.manual import ROOT, blocks
from tests.support.processes import Process, eventually

SETTINGS, URLS = blocks("own-project.md", "python")
START, SWEEP, ASK = blocks("own-project.md", "sh")
PASSWORD = "a password for this test"
NOT_OURS = ("travel", "booking", "flight", "airline")
OWN_USER = """
from django.contrib.auth.models import AbstractUser, UserManager
from django.db import models

class People(UserManager):
    def create_superuser(self, email, password):
        person = self.model(email=email, is_staff=True, is_superuser=True)
        person.set_password(password)
        person.save()

class Person(AbstractUser):
    username = None
    email = models.EmailField(unique=True)
    USERNAME_FIELD, REQUIRED_FIELDS = "email", []
    objects = People()
"""


class Project(ExitStack):
    def __init__(self, folder):
        super().__init__()
        packages = folder / "packages"
        packages.mkdir()
        (packages / "approvals").symlink_to(ROOT / "approvals")
        for name in ("agent", "rebooking", "axes"):
            (packages / f"{name}.py").write_text(f"raise ImportError('{name} is not installed')")
        self.folder = folder / "mysite"
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(packages),
            "AUDIT_KEY": "the audit key of this test",
            "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
        }
        self.run("python -m django startproject mysite", cwd=folder)

    def append(self, name, text):
        with (self.folder / "mysite" / name).open("a") as file:
            file.write(text)

    def run(self, script, cwd=None, status=0, **more):
        where = {"cwd": cwd or self.folder, "env": self.environment | more}
        done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, **where)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def start(self, line):
        bare = ["env", "-i", *(f"{name}={value}" for name, value in self.environment.items())]
        process = Process(self.folder, *line.split(), program=bare)
        self.callback(process.stop)
        return process


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url)


def check_says_nothing_of_the_airline(page):
    shown = f"{page.title()} {page.locator('body').inner_html()}".lower()
    assert [word for word in NOT_OURS if word in shown] == [], page.url


def test_the_how_to_has_under_twenty_lines_of_code():
    code = "".join([SETTINGS, URLS, START, SWEEP, ASK])
    assert len(code.splitlines()) < 20


def test_a_request_is_decided_on_the_desk_of_a_bare_project(tmp_path, visit):
    with Project(tmp_path) as project:
        project.append("settings.py", "INSTALLED_APPS += ['approvals']\n")
        faults = project.run("python manage.py check", status=1)
        assert "AUDIT_KEY" in faults
        assert "IMMEDIATE" in faults
        project.append("settings.py", "INSTALLED_APPS.pop()\n" + SETTINGS)
        project.append("urls.py", URLS)

        answered = "createsuperuser --noinput --username chief --email chief@example.com"
        *setup, serve = START.replace("createsuperuser", answered).splitlines()
        token = project.run("\n".join(setup)).split()[-1]
        address = free_address()
        site = SimpleNamespace(url=f"http://{address}")
        server = project.start(f"{serve} {address} --noreload")
        eventually(lambda: (server.output(), answers(site.url))[1])
        sweeper = project.start(SWEEP)

        page = visit(site, "/desk/")
        check_says_nothing_of_the_airline(page)
        page.get_by_label("Username").fill("chief")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("**/desk/")
        become_a_supervisor(page)

        asked = json.loads(project.run(ASK.replace("127.0.0.1:8000", address), TOKEN=token))
        assert asked["outcome"] == "pending"
        url = f"{site.url}/gate/requests/{asked['requestId']}"
        headers = {"Authorization": f"Bearer {token}"}
        call = json.loads(ASK.split("'")[1])
        assert httpx.post(f"{url}/claim", json=call, headers=headers).status_code == 409

        page.goto("/desk/")
        check_says_nothing_of_the_airline(page)
        page.locator(f"a[href*='{asked['approvalId']}']").first.click()
        approve = page.get_by_role("button", name="Approve and run pay_invoice")
        expect(approve).to_be_visible()
        check_says_nothing_of_the_airline(page)
        approve.click()
        eventually(lambda: httpx.get(url, headers=headers).json()["outcome"] == "approved")
        claims = [httpx.post(f"{url}/claim", json=call, headers=headers) for _ in range(2)]
        assert [claim.status_code for claim in claims] == [200, 409]

        httpx.post(f"{url}/result", json={"status": "unknown"}, headers=headers).raise_for_status()
        page.goto("/desk/cases/")
        check_says_nothing_of_the_airline(page)
        page.get_by_role("link", name="Supplier 12").click()
        expect(page.get_by_text("Result unknown").first).to_be_visible()
        check_says_nothing_of_the_airline(page)
        for path in ("/desk/insights/", "/admin/approvals/delivery/", "/admin/approvals/token/"):
            assert page.goto(path).ok
            check_says_nothing_of_the_airline(page)

        check_the_sweeper_seals_the_log(page)
        assert "The audit log is intact." in project.run("python manage.py verify_audit")
        assert "Traceback" not in sweeper.output()
        assert re.findall(r'.*(?:" 5\d\d|/static/.*" 404) .*', server.output()) == []


def test_a_bare_project_sends_webhooks_to_the_receiver_of_their_how_to(tmp_path):
    [exports] = blocks("webhooks.md", "sh")
    more_settings, receiver = blocks("webhooks.md", "python")
    site, hook = free_address(), free_address()
    port = hook.split(":")[1]
    with Project(tmp_path) as project:
        exported = project.run(f"{exports.replace('9000', port)}env")
        project.environment |= dict(re.findall(r"^(WEBHOOK\w+)=(.*)", exported, re.MULTILINE))
        project.append("settings.py", SETTINGS + more_settings)
        project.append("urls.py", URLS)
        (project.folder / "receiver.py").write_text(receiver.replace("9000", port))
        assert "whsec_" in project.run("python manage.py check", status=1, WEBHOOK_SECRET="secret")

        project.run("python manage.py migrate")
        client, supervisor = (
            project.run(f"python manage.py issue_token {role} --role {role}").split()[-1]
            for role in ("client", "supervisor")
        )
        program = project.start("python receiver.py")
        project.start(f"python manage.py runserver {site} --noreload")
        project.start(SWEEP)
        eventually(lambda: answers(f"http://{site}"))
        asked = json.loads(project.run(ASK.replace("127.0.0.1:8000", site), TOKEN=client))
        httpx.post(
            f"http://{site}/approvals/{asked['approvalId']}",
            json={"approved": False},
            headers={"Authorization": f"Bearer {supervisor}"},
        ).raise_for_status()

        eventually(lambda: "case.opened" in program.output())
        printed = re.findall(r"^(\S+) Supplier 12$", program.output(), re.MULTILINE)
        assert printed == ["approval.requested", "approval.rejected", "case.opened"]


def test_a_project_may_have_its_own_user_model_with_no_username(tmp_path):
    with Project(tmp_path) as project:
        own = "INSTALLED_APPS += ['staff']\nAUTH_USER_MODEL = 'staff.Person'\n"
        project.run("python manage.py startapp staff")
        project.append("settings.py", SETTINGS + own)
        project.append("urls.py", URLS)
        (project.folder / "staff" / "models.py").write_text(OWN_USER)
        issued = project.run("""
            python manage.py makemigrations staff
            python manage.py migrate
            python manage.py createsuperuser --noinput --email chief@example.com
            python manage.py issue_token chief@example.com --role supervisor
            python manage.py issue_token pay@example.com --role client
        """)
        chief, client = re.findall(r"rbk_\S+", issued)
        site = free_address()
        project.start(f"python manage.py runserver {site} --noreload")
        eventually(lambda: answers(f"http://{site}"))
        asked = json.loads(project.run(ASK.replace("127.0.0.1:8000", site), TOKEN=client))

        web = project.enter_context(httpx.Client(base_url=f"http://{site}"))
        form = {"csrfmiddlewaretoken": web.get("/accounts/login/").cookies["csrftoken"]}
        form |= {"username": "chief@example.com", "password": PASSWORD}
        assert web.post("/accounts/login/", data=form).status_code == 302
        assert "Supplier 12" in web.get("/desk/").text
        decision = f"/approvals/{asked['approvalId']}"
        bearer = {"Authorization": f"Bearer {chief}"}
        web.post(decision, json={"approved": True}, headers=bearer).raise_for_status()
        for path in (
            f"/desk{decision}/",
            "/desk/insights/",
            "/admin/approvals/member/",
            "/admin/approvals/token/?q=chief",
            "/admin/approvals/token/add/",
            "/admin/approvals/auditentry/?reviewer=chief@example.com",
        ):
            assert "chief@example.com" in web.get(path).raise_for_status().text


def become_a_supervisor(page):
    page.goto("/admin/auth/user/1/change/")
    expect(page.locator("#site-name")).to_have_text("Django administration")
    expect(page.get_by_role("heading", name="Permissions", exact=True)).to_be_visible()
    page.goto("/admin/approvals/member/add/")
    page.locator("#id_user").fill("1")
    page.get_by_label("Supervisor").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#result_list")).to_contain_text("supervisor")


def check_the_sweeper_seals_the_log(page):
    def is_sealed():
        page.goto("/admin/approvals/auditentry/")
        return page.get_by_text("The newest seal holds.").count()

    eventually(is_sealed)
    for action in ("member.changed", "approval.approved"):
        expect(page.get_by_role("link", name=action).first).to_be_visible()
    check_says_nothing_of_the_airline(page)
