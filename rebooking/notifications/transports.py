"""Getting a message out, by SMTP or through Apprise."""

import smtplib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core import mail

from approvals import audit
from rebooking.notifications.config import TIMEOUT_SECONDS, is_url

MAIL = UUID(int=0)


@dataclass(frozen=True)
class Message:
    title: str
    body: str


Send = Callable[[str, Message], None]


class Undelivered(Exception):
    """Its text is stored and logged, so it never holds a URL, an address or a server's words."""


class Unreachable(Undelivered):
    """Nothing can go by this route for now."""


class Deferred(Undelivered):
    """This recipient may take it later."""


class Refused(Undelivered):
    """It will never be taken."""


def way_to(target: str) -> tuple[UUID, str]:
    """A target's route and address. A URL is a secret, so rows know it only by a keyed hash."""
    if not is_url(target):
        return MAIL, target
    return UUID(audit.sign("route", target)[:32]), f"{target.partition('://')[0]}://"


@contextmanager
def opened(route_id: UUID) -> Iterator[Send]:
    if route_id == MAIL and settings.MAILERS:
        server = mail.mailers.default
        try:
            yield partial(_email, server)
        finally:
            with suppress(OSError):  # A failed goodbye unsends nothing.
                server.close()
    else:
        yield partial(_post, route_id)


def _email(server: Any, address: str, message: Message) -> None:
    headers = {"Auto-Submitted": "auto-generated"}
    email = mail.EmailMessage(message.title, message.body, to=[address], headers=headers)
    try:
        server.open()  # Left open, so that one connection carries a job's messages.
        server.send_messages([email])
    except smtplib.SMTPRecipientsRefused as error:
        raise _answer(next(iter(error.recipients.values()))[0]) from None
    except smtplib.SMTPDataError as error:
        raise _answer(error.smtp_code) from None
    except OSError as error:
        raise Unreachable(f"the mail server failed: {type(error).__name__}") from None
    except ValueError:
        raise Refused("the address cannot be written in an email") from None


def _answer(code: int) -> Undelivered:
    return (Refused if code >= 500 else Deferred)(f"the mail server answered {code}")


def _post(route_id: UUID, _address: str, message: Message) -> None:
    from apprise import Apprise, NotifyFormat

    targets = [*(target for _, target in settings.NOTIFY), *settings.ESCALATE_TO]
    url = next((t for t in targets if is_url(t) and way_to(t)[0] == route_id), None)
    if not url:
        raise Unreachable("it is not in this process's settings")
    with Apprise(url).notify(
        message.body, message.title, body_format=NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS
    ) as result:
        if not result:
            raise Unreachable(f"Apprise reported {result.status.name.lower()}")
