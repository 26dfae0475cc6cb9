"""The demo's gateway, in front of helpdesk.py, and a client that has made a few real calls."""

from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import connection

from agent import registry
from agent.gateway import calls, presenter
from agent.mcp import declarations
from approvals.actors import COMMAND, Actor
from approvals.errors import Refusal
from approvals.models import Approval, Member, Role
from approvals.people import accounts
from approvals.quotes import Json

AGENT, CLIENT = "support", "support-bot"
FILE = Path(__file__).with_name("agents.toml")
APOLOGY = """Hello,

We are sorry that your espresso machine arrived with a cracked tank.
A courier will collect it on Thursday, and we have asked for a full refund.

The support team"""
CALLS: list[tuple[str, Json]] = [
    ("refund", {"customer": "C-2210", "order": "ORD-7702", "amount": 24, "reason": "late"}),
    ("send_email", {"customer": "C-1042", "subject": "Your espresso machine", "body": APOLOGY}),
    (
        "refund",
        {
            "customer": "C-1042",
            "order": "ORD-7741",
            "amount": 428,
            "reason": "damaged",
            "lines": [{"item": "Espresso machine"}, {"item": "Milk jug", "quantity": 2}],
        },
    ),
    ("close_account", {"customer": "C-3318", "keep_invoices": False}),
]


def declare() -> bool:
    """Not in place of someone's own agents, nor beside workers, which would not know of it."""
    if settings.AGENTS_FILE or settings.REDIS_URL:
        return False
    settings.AGENTS_FILE = FILE
    declarations.install()
    presenter.register()
    return True


def token() -> str:
    """The same after a restart, so that a client's settings still work."""
    kept = settings.DATA_DIR / "demo.token"
    kept.touch(0o600)
    if not accounts.bearer_of(kept.read_text()):
        user, _ = User.objects.get_or_create(
            username=CLIENT, defaults={"password": make_password(None)}
        )
        member = Member(user=user, roles=[Role.CLIENT])
        accounts.save_rights(member, actor=COMMAND)
        kept.write_text(accounts.issue_token(member, Role.CLIENT, actor=COMMAND, agents=[AGENT]))
    return str(kept.read_text())


def call() -> None:
    """Make the calls, on the first start only."""
    client = Actor.member(Member.objects.get(user__username=CLIENT))
    if not Approval.objects.filter(agent=AGENT).exists():
        for tool, arguments in CALLS:
            with suppress(Refusal):
                calls.ask(calls.Asker(registry.get(AGENT), client, "demo"), tool, arguments)
    connection.close()
