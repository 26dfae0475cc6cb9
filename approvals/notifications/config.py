"""How the settings name a mail server and the places that hear of requests."""

import base64
import re
from collections.abc import Sequence
from email.utils import parseaddr
from typing import Annotated, Any
from urllib.parse import unquote

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from pydantic import AfterValidator, AnyUrl, BeforeValidator, HttpUrl, UrlConstraints
from pydantic_settings import NoDecode

EVERY_QUEUE = "*"
TIMEOUT_SECONDS = 10
SECRET_BYTES = 16

MailServer = Annotated[
    AnyUrl, UrlConstraints(allowed_schemes=["smtp", "smtp+tls", "smtps"], host_required=True)
]


def mailer(url: AnyUrl) -> dict[str, Any]:
    """One of Django's `MAILERS`. A password is never sent in the clear."""
    options = {
        "host": (url.host or "").strip("[]"),
        "port": url.port,
        "username": unquote(url.username or ""),
        "password": unquote(url.password or ""),
        "use_ssl": url.scheme == "smtps",
        "use_tls": url.scheme == "smtp+tls" or (url.scheme == "smtp" and bool(url.password)),
        "timeout": TIMEOUT_SECONDS,
    }
    return {"BACKEND": "django.core.mail.backends.smtp.EmailBackend", "OPTIONS": options}


def is_url(target: str) -> bool:
    return "://" in target


def _is_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return True


def _sender(text: str) -> str:
    if not _is_address(parseaddr(text)[1]):
        raise ValueError("write it as desk@example.com or Duty desk <desk@example.com>")
    return text


def _checked(target: str, number: int) -> str:
    """Errors give a target's place and not its text, as a URL holds a secret."""
    if is_url(target):
        from apprise import Apprise  # Slow to load, and most processes never need it.

        if not Apprise.instantiate(target):
            raise ValueError(f"entry {number} is no Apprise URL (a webhook is jsons://host/path)")
    elif not _is_address(target):
        raise ValueError(f"entry {number} is neither an email address nor a URL")
    return target


def _targets(text: str) -> list[str]:
    return [_checked(word, number) for number, word in enumerate(text.split(), 1)]


def _by_queue(text: str) -> list[tuple[str, str]]:
    pairs = []
    for number, word in enumerate(text.split(), 1):
        named = re.fullmatch(r"([\w-]+)=(.*)", word)
        queue, target = (named[1].lower(), named[2]) if named else (EVERY_QUEUE, word)
        pairs.append((queue, _checked(target, number)))
    return pairs


def words(setting: str | Sequence[str]) -> Sequence[str]:
    """A project may give a list, or the text of an environment variable."""
    return setting.split() if isinstance(setting, str) else setting


def check_webhooks(urls: str | Sequence[str], secrets: str | Sequence[str]) -> None:
    for number, url in enumerate(words(urls), 1):
        if not _is_web_address(url):
            raise ValueError(
                f"WEBHOOKS: entry {number} is not one http:// or https:// URL. "
                "Separate them with spaces"
            )
    if words(urls) and not words(secrets):
        raise ValueError("WEBHOOK_SECRET must be set when WEBHOOKS is")
    if not all(map(_is_secret, words(secrets))):
        raise ValueError(
            f"WEBHOOK_SECRET must be whsec_ and then at least {SECRET_BYTES} random bytes in "
            'base64. Make one with: echo "whsec_$(openssl rand -base64 32)"'
        )


def _is_web_address(text: str) -> bool:
    try:
        HttpUrl(text)
    except ValueError:
        return False
    return bool(re.match(r"(?i)https?://[^/]", text)) and not re.search(r"[,;]https?://", text)


def _is_secret(text: str) -> bool:
    found = re.fullmatch(r"whsec_([A-Za-z0-9+/]+)={0,2}", text)
    try:
        return found is not None and len(base64.b64decode(f"{found[1]}==")) >= SECRET_BYTES
    except ValueError:
        return False


Sender = Annotated[str, AfterValidator(_sender)]
Targets = Annotated[list[str], NoDecode, BeforeValidator(_targets)]
QueueTargets = Annotated[list[tuple[str, str]], NoDecode, BeforeValidator(_by_queue)]
