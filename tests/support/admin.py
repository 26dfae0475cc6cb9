from django.contrib.auth.models import User
from django.test import Client

from approvals.models import Member

LOG = "/admin/approvals/auditentry/"


def signed_in(name, *roles, **flags):
    """A client with a session, for a new user."""
    user = User.objects.create(username=name, **flags)
    if roles:
        Member.objects.create(user=user, roles=list(roles))
    client = Client(headers={"User-Agent": "Test browser"})
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    client.user = user
    return client


def superuser():
    return signed_in("root", is_staff=True, is_superuser=True)


def opened(client, path):
    """What a browser would send from an admin form, were it saved untouched."""
    form = client.get(path).context["adminform"].form
    values = {field.name: field.value() for field in form if not field.field.disabled}
    filled = {name: value for name, value in values.items() if value is not None}
    return {**filled, "shown": getattr(form, "shown", "")}


def save(client, path, **changes):
    return client.post(path, opened(client, path) | changes)


def press(page, button):
    """Clicks a form's button in a browser, and waits for the page that answers."""
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).click()
