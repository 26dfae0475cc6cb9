"""Who goes first in the waiting line. A rank gives no access: each view still checks that."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.db import Error
from django.http import parse_cookie

from approvals.actors import DECIDERS
from approvals.models import Role
from approvals.people import accounts


class Rank(Enum):
    """The first is served first."""

    STAFF = auto()
    PURCHASE = auto()
    HEALTH = auto()
    UNCHECKED = auto()
    """A cookie or token that is new to this process, while it is looked up."""
    FEED = auto()
    """The operator's systems, whose news of flights everyone else is waiting for."""
    SIGNED_IN = auto()
    """A traveller, or a program that decides nothing."""
    STAFF_SIGN_IN = auto()
    SINGLE_SIGN_ON = auto()
    """It waits for the provider, which must hold up no other rank."""
    STRANGER = auto()
    BULK = auto()
    """A feed's large push. It needs no place, as they go one at a time beside the line."""


type Credential = tuple[Callable[[str], Rank], str]
"""How to look a secret up, and the secret."""


def credentials(scope: Any) -> Iterator[Credential]:
    headers = dict(scope["headers"])
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() == "bearer":
        yield _of_token, token.strip()
    cookies = parse_cookie(headers.get(b"cookie", b"").decode("latin-1"))
    for name in (settings.SESSION_COOKIE_NAME, "traveller"):
        if key := cookies.get(name):
            yield _of_session, key


def check(credential: Credential) -> Rank:
    look_up, secret = credential
    with suppress(Error):  # The view meets the outage too, and reports it.
        return look_up(secret)
    return Rank.STRANGER


def _of_token(secret: str) -> Rank:
    if not (actor := accounts.bearer_of(secret)):
        return Rank.STRANGER
    if actor.has(Role.FEED):
        return Rank.FEED
    return Rank.STAFF if actor.has(*DECIDERS) else Rank.SIGNED_IN


def _of_session(key: str) -> Rank:
    session = SessionStore(key)
    if SESSION_KEY in session:
        return Rank.STAFF
    return Rank.SIGNED_IN if "ref" in session else Rank.STRANGER
