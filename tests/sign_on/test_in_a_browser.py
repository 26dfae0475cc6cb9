"""docs/sign-on.md, followed without the airline against npm's `oidc-provider`."""

import json
import re
import shutil
import socket
from pathlib import Path

import httpx
import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from playwright.sync_api import expect

from approvals.models import AuditEntry, Member
from tests.support import node
from tests.support.browser import check_accessible
from tests.support.manual import blocks
from tests.support.processes import Process, eventually

[GROUPS] = blocks("sign-on.md", "toml")
TURN_ON, NO_PASSWORDS = (dict(re.findall(r"(\w+)=(.*)", b)) for b in blocks("sign-on.md", "sh"))
PASSWORD = "a long enough password"
START = "/accounts/sign-on/"
STALE = "This sign-in has expired or was already used"
UNVERIFIED = "The sign-in could not be verified"
WRONG_ISSUER = "The answer came from the wrong issuer"


class Company:
    """The provider, and the settings of a site that is registered there."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        node.provide(folder)
        shutil.copy(Path(__file__).with_name("provider.mjs"), folder)
        (folder / TURN_ON["OIDC_GROUPS_FILE"]).write_text(GROUPS)
        client = {
            "client_id": TURN_ON["OIDC_CLIENT_ID"],
            "client_secret": TURN_ON["OIDC_CLIENT_SECRET"],
            "redirect_uris": [f"http://127.0.0.1:{port}{START}callback/"],
        }
        self.file, self.world = folder / "world.json", {"client": client, "people": {}}
        self.change()
        self.provider = Process(folder, "provider.mjs", program=["node"])
        issuer = eventually(lambda: re.search(r"Issuer (\S+)\n", self.provider.output()))[1]
        self.settings = {**TURN_ON, "OIDC_ISSUER": issuer, "TRAVEL": "false", "port": port}

    def change(self, **faults):
        self.file.write_text(json.dumps(self.world | faults))

    def employ(self, subject, *groups, name="ana"):
        claims = {"preferred_username": name, "email": f"{name}@example.com", "groups": groups}
        self.world["people"][subject] = claims
        self.change()


@pytest.fixture
def company(tmp_path):
    company = Company(tmp_path)
    yield company
    company.provider.stop()


def answer_provider(page, subject):
    page.get_by_label("Who").fill(subject)
    page.get_by_role("button", name="Go", exact=True).click()


def check_says(page, heading):
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)


def rights(subject):
    member = Member.objects.get(user__identity__subject=subject)
    return member.roles, member.queues, member.ceilings


def audited():
    entries = AuditEntry.objects.filter(actor="sign-on").order_by("pk")
    return list(entries.values_list("action", flat=True))


def opens_with_password(site, username, path="/accounts/login/"):
    with httpx.Client(base_url=site.url, follow_redirects=True) as web:
        web.get(path)
        fields = {"username": username, "password": PASSWORD}
        web.post(path, data={"csrfmiddlewaretoken": web.cookies["csrftoken"], **fields})
        return "/login/" not in web.get("/desk/").url.path


def test_groups_give_rights_at_each_sign_in_and_bad_answers_are_refused(company, serve, visit):
    namesake = User.objects.create_superuser("Ana", "ana@example.com", PASSWORD)
    company.employ("s-1", "duty-desk", "canteen")
    site = serve(**company.settings)

    page = visit(site, "/desk/cases/?q=late")
    check_accessible(page)
    page.get_by_role("link", name="Continue with single sign-on").click()
    with page.expect_request(f"**{START}callback/*") as callback:
        answer_provider(page, "s-1")
    page.wait_for_url(f"{site.url}/desk/cases/?q=late")
    ana = User.objects.get(identity__subject="s-1")
    assert (ana.username, ana.email, ana.is_staff) == ("ana-2", namesake.email, False)
    assert rights("s-1") == (["reviewer"], ["duty"], {"USD": "700"})
    assert page.goto("/admin/").status == 403

    for browser in (page, visit(site, None)):
        assert browser.goto(callback.value.url).status == 400
        check_says(browser, STALE)

    page.goto(f"{START}?next=//localhost:1/")
    assert page.url == f"{site.url}/desk/"
    assert audited() == ["user.created", "member.changed"]

    company.employ("s-1", "duty-desk", "duty-seniors", "it-admins", name="renamed")
    page.goto(f"{START}?next=/admin/auth/user/{ana.pk}/change/")
    expect(page.get_by_text("Single sign-on sets these")).to_be_visible()
    expect(page.get_by_text(f"s-1 at {company.settings['OIDC_ISSUER']}")).to_be_visible()
    assert rights("s-1") == (["reviewer"], ["duty"], {"EUR": "4000", "USD": "5000"})
    assert audited()[2:] == ["user.changed", "member.changed"]

    ana.refresh_from_db()
    ana.set_password(PASSWORD)
    ana.save()
    assert [opens_with_password(site, name) for name in ("Ana", "ana-2")] == [True, False]

    faults = [
        ({"otherIssuerAt": "/.well-known/openid-configuration"}, WRONG_ISSUER),
        ({"otherIssuerAt": "/token"}, WRONG_ISSUER),
        ({"behind": 600}, STALE),
        ({"audience": "another-client"}, UNVERIFIED),
    ]
    for fault, heading in faults:
        company.change(**fault)
        assert page.goto(START).status == 400
        check_says(page, heading)
    company.change()
    for tamper, heading in [
        (lambda begun: begun.update(exp=1), STALE),
        (lambda begun: begun["data"].update(nonce="another"), UNVERIFIED),
    ]:
        stranger = visit(site, START)
        [cookie] = [one for one in stranger.context.cookies() if one["name"] == "sessionid"]
        session = SessionStore(cookie["value"])
        tamper(*session.values())
        session.save()
        answer_provider(stranger, "s-1")
        check_says(stranger, heading)
        assert "/login/" in stranger.goto("/desk/").url

    page.goto(START)
    company.employ("s-1", "canteen")
    company.employ("s-2", "canteen", name="ben")
    other = visit(site, START)
    answer_provider(other, "s-1")
    check_says(other, "You have no rights here")
    check_accessible(other)
    assert rights("s-1") == ([], [], {})
    assert [page.goto(path).status for path in ("/desk/", "/admin/")] == [403, 403]

    for subject, heading in [
        ("", "Your company's sign-on did not let you in"),
        ("s-2", "You have no rights here"),
    ]:
        other.get_by_role("link", name="Use another account").click()
        answer_provider(other, subject)
        check_says(other, heading)
    assert User.objects.count() == 2

    company.employ("s-1", "duty-desk")
    User.objects.filter(pk=ana.pk).update(is_active=False)
    page.goto(START)
    check_says(page, "Your account is deactivated")

    company.provider.stop()
    assert page.goto(START).status == 503
    check_says(page, "Your company's sign-on is not answering")
    assert "Traceback" not in site.output()


def test_passwords_can_be_turned_off_for_the_admin_too(company, serve, visit):
    root = User.objects.create_superuser("root", password=PASSWORD)
    company.employ("s-1")
    company.world["people"]["s-1"]["realm"] = {"roles": ["it-admins"]}
    company.change()
    site = serve(**company.settings, **NO_PASSWORDS, OIDC_GROUPS_CLAIM="realm.roles")

    for path in ("/accounts/login/", "/admin/login/"):
        assert not opens_with_password(site, "root", path)
    page = visit(site, "/admin/auth/user/", user=root)
    check_says(page, "Sign in to the desk")
    expect(page.get_by_label("Password")).to_have_count(0)
    page.get_by_role("link", name="Continue with single sign-on").click()
    answer_provider(page, "s-1")
    page.wait_for_url(f"{site.url}/admin/auth/user/")

    page.get_by_role("link", name="ana", exact=True).last.click()
    page.get_by_label("Active").uncheck()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("This is the last administrator")).to_be_visible()
