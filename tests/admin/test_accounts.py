"""Setting up a site's people, in a browser."""

from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from playwright.sync_api import expect

from approvals.models import AuditEntry, Member
from tests.support.admin import press, superuser
from tests.support.browser import check_accessible

PASSWORD = "a long enough password"


def sign_in(page, name, password=PASSWORD):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def test_the_first_administrator_opens_the_desk(serve, visit, monkeypatch):
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", PASSWORD)
    for name in ("first", "second"):
        call_command("createsuperuser", "--no-input", username=name, email="it@example.com")
    server = serve()
    page = visit(server, "/")
    page.get_by_role("link", name="Open the desk").click()
    sign_in(page, "first")
    assert page.get_by_role("navigation", name="Desk").count() == 1

    page = visit(server, "/desk/", user=User.objects.get(username="second"))
    check_accessible(page)
    page.get_by_role("link", name="Change your roles").click()
    page.get_by_label("Auditor").check()
    press(page, "Save")
    assert page.goto("/desk/").ok


def test_a_new_reviewer_sees_requests_and_changes_their_password(serve, visit, parked):
    server = serve()
    page = visit(server, "/admin/auth/user/add/", user=superuser().user)
    page.get_by_label("Username").fill("ana")
    for field in ("#id_password1", "#id_password2"):
        page.locator(field).fill(PASSWORD)
    page.get_by_role("checkbox", name="Reviewer").check()
    press(page, "Save")
    assert Member.objects.get(user__username="ana").queues == ["duty"]

    page = visit(server, "/desk/")
    sign_in(page, "ana")
    expect(page.locator("main")).to_contain_text("BK-1002")
    page.get_by_role("link", name="Change password").click()
    for old, is_changed in (("wrong", False), (PASSWORD, True)):
        check_accessible(page)
        page.get_by_label("Old password").fill(old)
        for field in page.get_by_label("New password").all():
            field.fill(PASSWORD * 2)
        press(page, "Change password")
        assert AuditEntry.objects.filter(action="password.changed").exists() == is_changed
    expect(page.locator("main")).to_contain_text("BK-1002")
    assert User.objects.get(username="ana").check_password(PASSWORD * 2)


def test_the_last_administrator_stays(serve, visit):
    root = superuser().user
    path = f"/admin/auth/user/{root.pk}/"
    page = visit(serve(), None, user=root)
    for flag in ("Superuser status", "Staff status", "Active"):
        page.goto(f"{path}change/")
        page.get_by_label(flag).uncheck()
        press(page, "Save")
        assert User.objects.filter(is_active=True, is_staff=True, is_superuser=True).exists()
        expect(page.locator(".errorlist")).to_contain_text("last administrator")

    page.goto(f"{path}password/")
    page.get_by_label("Disabled").check()
    press(page, "Disable password-based authentication")
    assert User.objects.get().has_usable_password()
    expect(page.get_by_text("last administrator")).to_be_visible()

    User.objects.create(username="heir", is_staff=True, is_superuser=True)
    page.goto(f"{path}change/")
    page.get_by_label("Active").uncheck()
    press(page, "Save")
    assert not User.objects.get(pk=root.pk).is_active


def test_a_locked_sign_in_is_explained_and_unlocked(serve, visit, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    User.objects.create_user("ana", password=PASSWORD)

    def try_password(password):
        return Client().post("/accounts/login/", {"username": "ana", "password": password})

    for _ in range(5):
        try_password("wrong")
    assert try_password(PASSWORD).status_code == 429

    page = visit(serve(), "/admin/", user=superuser().user)
    assert "axes" not in page.locator("main").inner_text().lower()
    page.get_by_role("link", name="Failed sign-ins").click()
    expect(page.locator(".field-locked")).to_have_text("Yes")
    check_accessible(page)
    page.locator(".action-select").check()
    page.get_by_label("Action:").select_option("unlock")
    press(page, "Run")
    assert try_password(PASSWORD).status_code == 302
    assert "ana" in AuditEntry.objects.get(action="sign_in.unlocked").detail.note
