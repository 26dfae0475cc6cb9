"""The demo's database: its users and data, and starting it afresh."""

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import transaction

from approvals import audit, guards
from approvals.actors import COMMAND
from approvals.models import AuditEntry, Member, Role
from approvals.people import accounts
from rebooking import environment
from rebooking.demo import crowd, storm
from rebooking.demo import records as travel
from rebooking.travel.models import Flight, Hotel

USERS = {
    "reviewer": Role.REVIEWER,
    "supervisor": Role.SUPERVISOR,
    "auditor": Role.AUDITOR,
    "admin": Role.SUPERVISOR,
}
CREATED = "demo.created"


def set_up() -> str:
    """Seed the database if it has no travel data yet, and return the users' password."""
    password: str = settings.DEMO_PASSWORD or environment.generated_key(
        settings.DATA_DIR / "demo.password", entropy=9
    )
    with transaction.atomic():
        if not _is_ours():
            _seed()
    # Hashing is slow, and a new hash would sign everyone out, so all share one that stays.
    users = User.objects.filter(username__in=USERS)
    if (first := users.first()) and not (first.password and first.check_password(password)):
        users.update(password=make_password(password))
    return password


def reset() -> None:
    if not _is_ours() and (_has_travel_data() or User.objects.exists()):
        raise CommandError("--reset erases everything, and `demo` did not create this database.")
    with guards.lifted():
        call_command("flush", interactive=False, verbosity=0)


def _is_ours() -> bool:
    return AuditEntry.objects.filter(action=CREATED).exists()


def _has_travel_data() -> bool:
    return Flight.objects.exists() or Hotel.objects.exists()


def _seed() -> None:
    if _has_travel_data() or User.objects.filter(username__in=USERS).exists():
        raise CommandError(
            "This database holds data that `demo` did not create. "
            "Use `serve` for it, or give the demo a DATA_DIR of its own."
        )
    audit.record(CREATED, COMMAND)
    travel.seed()
    crowd.seed()
    storm.seed()
    for name, role in USERS.items():
        is_admin = name == "admin"
        user = User.objects.create(
            username=name, is_staff=is_admin or role == Role.AUDITOR, is_superuser=is_admin
        )
        accounts.save_rights(Member(user=user, roles=[role]), actor=COMMAND)
