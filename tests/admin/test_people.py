import json
import re
from functools import partial

import pytest
from django.contrib.auth.models import Permission, User
from django.core.management import call_command
from django.test import Client

from approvals.models import AuditEntry, Member, Token
from approvals.people import accounts
from tests.support.admin import LOG, opened, save, signed_in, superuser
from tests.support.stories import at_once

PASSWORD = "a long enough password"


@pytest.fixture
def root(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return superuser()


def recorded(root):
    """What `root` did, each entry having been checked for where it came from."""
    entries = AuditEntry.objects.filter(user=root.user).order_by("pk")
    assert all(
        (e.detail.address, e.detail.user_agent) == ("127.0.0.1", "Test browser") for e in entries
    )
    return [(entry.action, json.loads(entry.data)) for entry in entries]


def edit(root, user, **fields):
    return save(root, f"/admin/auth/user/{user.pk}/change/", **fields)


def test_a_new_user_and_their_rights_are_audited(root):
    passwords = {"usable_password": "true", "password1": PASSWORD, "password2": PASSWORD}
    rights = {"roles": ["reviewer"], "queues": "hotels, duty"}
    root.post("/admin/auth/user/add/", {"username": "ana", **passwords, **rights})

    member = Member.objects.get(user__username="ana")
    assert (member.roles, member.queues, member.ceilings) == (["reviewer"], ["duty", "hotels"], {})
    assert [(action, data["user"]) for action, data in recorded(root)] == [
        ("user.created", member.pk),
        ("member.changed", member.pk),
    ]
    assert b"duty, hotels" in root.get("/admin/auth/user/").content


def test_saving_without_a_change_records_nothing(root, reviewer):
    assert edit(root, reviewer.user).status_code == 302
    assert recorded(root) == []


def test_a_new_ceiling_is_audited(root, reviewer):
    edit(root, reviewer.user, ceilings="700, 500 eur")

    [(action, data)] = recorded(root)
    assert (action, data["ceilings"]) == ("member.changed", {"USD": "700", "EUR": "500"})


@pytest.mark.parametrize(
    "bad", [{"ceilings": "-1"}, {"queues": "Duty!"}, {"queues": ""}, {"roles": "king"}]
)
def test_bad_rights_change_nothing(root, reviewer, bad):
    response = edit(root, reviewer.user, is_staff="on", **bad)

    assert b"errorlist" in response.content
    assert recorded(root) == []
    assert not User.objects.get(pk=reviewer.user.pk).is_staff


@pytest.mark.parametrize(
    ("flag", "value"), [("is_active", False), ("is_staff", True), ("is_superuser", True)]
)
def test_a_change_of_status_is_audited(root, reviewer, flag, value):
    edit(root, reviewer.user, **{flag: value})

    [(action, data)] = recorded(root)
    assert (action, data["changed"], data[flag]) == ("user.changed", [flag], value)


def test_permissions_and_renaming_are_audited(root, reviewer):
    permission = Permission.objects.get(codename="view_auditentry")
    edit(root, reviewer.user, username="renamed", user_permissions=[permission.pk])

    [(_, data)] = recorded(root)
    assert data["permissions"] == ["view_auditentry"]
    assert AuditEntry.objects.last().detail.note == "username: 'reviewer' to 'renamed'"


def test_password_changes_are_audited_without_the_password(root, reviewer):
    path = f"/admin/auth/user/{reviewer.user.pk}/password/"
    root.post(path, {"password1": PASSWORD, "password2": "another"})
    root.post(path, {"password1": PASSWORD, "password2": PASSWORD})
    assert recorded(root) == [("password.changed", {"user": reviewer.user.pk})]

    root.user.set_password(PASSWORD)
    root.user.save()
    root.force_login(root.user, "django.contrib.auth.backends.ModelBackend")
    new = {"new_password1": PASSWORD * 2, "new_password2": PASSWORD * 2}
    root.post("/admin/password_change/", {"old_password": "wrong", **new})
    root.post("/admin/password_change/", {"old_password": PASSWORD, **new})
    assert recorded(root)[1:] == [("password.changed", {"user": root.user.pk})]


def test_a_user_cannot_be_deleted(root, reviewer):
    one = root.post(f"/admin/auth/user/{reviewer.user.pk}/delete/", {"post": "yes"})
    many = {"action": "delete_selected", "_selected_action": reviewer.user.pk, "post": "yes"}
    root.post("/admin/auth/user/", many)

    assert one.status_code == 403
    assert User.objects.filter(pk=reviewer.user.pk).exists()


def test_a_token_is_shown_once_and_can_be_revoked(root, reviewer):
    page = save(root, "/admin/approvals/token/add/", member=reviewer.user.pk, role="reviewer")
    [secret] = re.findall(r"rbk_[\w-]+", page.text)
    assert "no-store" in page["Cache-Control"]
    assert accounts.bearer_of(secret).user_id == reviewer.user.pk
    assert secret not in root.get("/admin/approvals/token/").text

    token = Token.objects.latest("pk")
    root.post("/admin/approvals/token/", {"action": "revoke", "_selected_action": token.pk})

    assert accounts.bearer_of(secret) is None
    assert accounts.bearer_of(reviewer.token)
    assert [action for action, _ in recorded(root)] == ["token.issued", "token.revoked"]
    assert root.post(f"/admin/approvals/token/{token.pk}/change/", {}).status_code == 403


def test_a_token_needs_its_role(root, reviewer):
    page = root.post(
        "/admin/approvals/token/add/", {"member": reviewer.user.pk, "role": "supervisor"}
    )

    assert "does not have this role" in page.text
    assert Token.objects.count() == 1


@pytest.mark.parametrize(("role", "admitted"), [("auditor", True), ("supervisor", False)])
def test_the_auditors_role_alone_opens_the_admin(root, role, admitted):
    Member.objects.create(user=User.objects.create_user("ana", password=PASSWORD), roles=[role])
    client = Client()
    client.post("/admin/login/", {"username": "ana", "password": PASSWORD})

    assert client.get(LOG).status_code == (200 if admitted else 302)


@pytest.mark.parametrize("flags", [{}, {"is_staff": True}, {"is_superuser": True}])
def test_an_auditor_can_do_nothing_else(reviewer, flags):
    auditor = signed_in("ana", "auditor", **flags)
    index = auditor.get("/admin/").text

    assert LOG in index
    assert "/admin/auth/user/" not in index
    assert auditor.get("/admin/auth/user/").status_code == 403
    promotion = {"username": "reviewer", "is_superuser": "on"}
    assert (
        auditor.post(f"/admin/auth/user/{reviewer.user.pk}/change/", promotion).status_code == 403
    )
    issue = {"member": reviewer.user.pk, "role": "reviewer"}
    assert auditor.post("/admin/approvals/token/add/", issue).status_code == 403


def test_djangos_own_commands_are_audited(root, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)
    call_command("createsuperuser", "--no-input", "--username=ana", "--email=ana@example.com")
    call_command("changepassword", "ana")

    ana = User.objects.get(username="ana")
    assert ana.check_password(PASSWORD)
    entries = [(e.action, json.loads(e.data)["user"]) for e in AuditEntry.objects.order_by("pk")]
    assert entries == [("user.created", ana.pk), ("password.changed", ana.pk)]


def test_a_password_prompt_left_open_undoes_nothing(reviewer, monkeypatch):
    def answer_late(prompt):
        User.objects.update(is_active=False)
        return PASSWORD

    monkeypatch.setattr("getpass.getpass", answer_late)
    call_command("changepassword", "reviewer")

    user = User.objects.get()
    assert (user.is_active, user.check_password(PASSWORD)) == (False, True)


def test_the_last_two_administrators_cannot_remove_each_other(root):
    other = signed_in("other", is_staff=True, is_superuser=True)
    pages = {root: other.user.pk, other: root.user.pk}
    saves = []
    for client, pk in pages.items():
        path = f"/admin/auth/user/{pk}/change/"
        saves.append(partial(client.post, path, opened(client, path) | {"is_active": False}))

    at_once(*saves)

    assert User.objects.filter(is_active=True).count() == 1


def test_a_save_that_does_not_say_what_its_page_showed_is_refused(root, reviewer):
    for shown in ("", "[]", "{"):
        assert "Nothing was saved" in edit(root, reviewer.user, is_staff="on", shown=shown).text
    assert recorded(root) == []
