"""Getting a message out, by SMTP or through Apprise."""

import re
import smtplib
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.client import responses
from typing import Any
from uuid import UUID

from django.core import mail

from approvals import audit
from approvals.conf import settings
from approvals.notifications.config import TIMEOUT_SECONDS, is_url

MAIL = UUID(int=0)
# What went wrong with a mail server. The first that fits is used.
MAIL_FAULTS: dict[type[OSError], str] = {
    smtplib.SMTPAuthenticationError: "refused the user and password in EMAIL_URL",
    smtplib.SMTPNotSupportedError: "does not offer the encryption or sign-in in EMAIL_URL",
    smtplib.SMTPServerDisconnected: "hung up or stopped answering",
    ssl.SSLCertVerificationError: "has a certificate that is not trusted",
    ssl.SSLError: "could not agree on encryption; check EMAIL_URL's scheme and port",
    ConnectionRefusedError: "refused the connection",
    TimeoutError: f"did not answer in {TIMEOUT_SECONDS} seconds",
    OSError: "could not be reached",
}
# Apprise gives a service's HTTP status only in its log, where its services write it alike.
LOGGED_STATUS = re.compile(r"\berror=(\d{3})\b")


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


def urls() -> set[str]:
    targets = [*(target for _, target in settings.NOTIFY), *settings.ESCALATE_TO]
    return set(filter(is_url, targets))


def longest(route_id: UUID) -> int:
    """How many characters a message by this route may have. Discord takes 2,000."""
    return sys.maxsize if route_id == MAIL else int(_service(route_id).body_maxlen)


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
        raise _answer("the address", next(iter(error.recipients.values()))[0]) from None
    except smtplib.SMTPDataError as error:
        raise _answer("the message", error.smtp_code) from None
    except smtplib.SMTPSenderRefused as error:
        fault = f"turned the sender away ({error.smtp_code})"
        raise Unreachable(f"the mail server failed: it {fault}") from None
    except OSError as error:
        fault = next(words for kind, words in MAIL_FAULTS.items() if isinstance(error, kind))
        raise Unreachable(f"the mail server failed: it {fault}") from None
    except ValueError:
        raise Refused("the address cannot be written in an email") from None


def _answer(what: str, code: int) -> Undelivered:
    if code >= 500:
        return Refused(f"the mail server refused {what} ({code})")
    return Deferred(f"the mail server cannot take {what} yet ({code})")


def _service(route_id: UUID) -> Any:
    from apprise import Apprise

    url = next((url for url in urls() if way_to(url)[0] == route_id), None)
    if not url:
        raise Unreachable("its URL is not in this process's NOTIFY, ESCALATE_TO or WEBHOOKS")
    return Apprise.instantiate(url)


def _post(route_id: UUID, _address: str, message: Message) -> None:
    from apprise import Apprise, NotifyFormat

    with Apprise(_service(route_id)).notify(
        message.body, message.title, body_format=NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS
    ) as result:
        if result:
            return
        logged = LOGGED_STATUS.search(" ".join(entry.message for entry in result.logs()))
    if not logged:
        raise Unreachable("the service could not be reached, or did not take the message")
    raise failure(int(logged[1]))


def failure(status: int) -> Undelivered:
    """What an HTTP status other than success means for a delivery."""
    answer = f"{status} {responses.get(status, '')}".strip()
    if 400 <= status < 500 and status not in (408, 425, 429):  # Those three mean "later".
        return Refused(f"the service refused the message ({answer})")
    return Unreachable(f"the service cannot take messages for now ({answer})")
