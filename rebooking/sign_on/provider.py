"""Talking to the provider.

Authlib uses PKCE, and checks the state, signature, issuer, audience, nonce and expiry.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.db import connection
from django.http import HttpRequest
from django.urls import reverse
from joserfc.errors import ExpiredTokenError, JoseError

from approvals.validation import storable
from rebooking.sign_on.refusals import Refused, Why

TIMEOUT_SECONDS = 5
SCOPES = "openid profile email"
WHY_BY_ERROR = {
    "mismatching_state": Why.STALE,
    "invalid_grant": Why.STALE,
    ExpiredTokenError.error: Why.STALE,
    "mismatching_issuer": Why.WRONG_ISSUER,
    "access_denied": Why.DENIED,
    "temporarily_unavailable": Why.UNREACHABLE,
}


@dataclass(frozen=True)
class Person:
    """Someone whom the provider vouches for."""

    subject: str
    groups: frozenset[str]
    claims: Mapping[str, Any]


def begin(request: HttpRequest, next_url: str, *, asks_again: bool) -> str:
    """Where to send the browser. With `asks_again`, the provider ignores its own session."""
    path = reverse("sign_on:callback")
    site = settings.OIDC_SITE_URL
    callback = site + path if site else request.build_absolute_uri(path)
    with _client() as client:
        # Some providers list groups only under this scope, and others refuse one they do not know.
        has_scope = "groups" in client.load_server_metadata().get("scopes_supported", ())
        scope = settings.OIDC_SCOPES or (f"{SCOPES} groups" if has_scope else SCOPES)
        prompt = {"prompt": "login"} if asks_again else {}
        begun = client.create_authorization_url(callback, scope=scope, **prompt)
        url: str = begun.pop("url")
        client.save_authorize_data(request, redirect_uri=callback, next=next_url, **begun)
    return url


def next_url(request: HttpRequest) -> str:
    """What `begin` was given for the sign-in that is coming back."""
    with _client() as client:
        begun = client.framework.get_state_data(request.session, request.GET.get("state"))
    return str(begun["next"]) if begun else ""


def finish(request: HttpRequest) -> Person:
    if (issuer := request.GET.get("iss", settings.OIDC_ISSUER)) != settings.OIDC_ISSUER:
        raise Refused(Why.WRONG_ISSUER, f"the answer names the issuer {issuer}")
    with _client() as client:
        token = client.authorize_access_token(request)
        if "id_token" not in token:
            raise Refused(Why.INVALID, "the provider sent no ID token")
        claims = dict(token["userinfo"])
        is_whole = _groups(claims) is not None and "email" in claims
        if not is_whole and "userinfo_endpoint" in client.server_metadata:
            claims = {**client.userinfo(token=token), **claims}

    subject, groups = claims["sub"], _groups(claims)
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject == storable(subject)):
        raise Refused(Why.INVALID, "the ID token's subject is not text of 1 to 255 characters")
    if groups is None and settings.OIDC_GROUPS_CLAIM in claims.get("_claim_names", ()):
        raise Refused(Why.GROUPS_LEFT_OUT, "the provider sent a link in place of the groups")
    return Person(subject, groups or frozenset(), claims)


def _groups(claims: Mapping[str, Any]) -> frozenset[str] | None:
    """The claim's name may be a dotted path, or have dots of its own as a URL does."""
    name = settings.OIDC_GROUPS_CLAIM
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    if found is None:
        return None
    return frozenset(map(str, found if isinstance(found, list | dict) else [found]))


@contextmanager
def _client() -> Iterator[Any]:
    """A new one each time, so that a provider that is down, or has new keys, is noticed at once."""
    issuer = settings.OIDC_ISSUER
    connection.close()  # The pool gets it back while we wait on the network.
    try:
        yield OAuth().register(
            "provider",
            issuer=issuer,
            server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
            client_id=settings.OIDC_CLIENT_ID,
            client_secret=settings.OIDC_CLIENT_SECRET,
            client_kwargs={"code_challenge_method": "S256", "default_timeout": TIMEOUT_SECONDS},
        )
    except (AuthlibBaseError, JoseError) as error:
        is_issuer = getattr(error.__cause__, "claim", None) == "iss"
        why = Why.WRONG_ISSUER if is_issuer else WHY_BY_ERROR.get(error.error or "", Why.INVALID)
        raise Refused(why, str(error)) from None
    except OSError as error:  # All that `requests` raises, for a bad status or bad JSON too.
        raise Refused(Why.UNREACHABLE, str(error)) from None
