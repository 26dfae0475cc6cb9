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
