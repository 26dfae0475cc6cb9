"""Why a sign-in is refused, and what its page says."""

from enum import Enum


class Why(Enum):
    STALE = (
        400,
        "This sign-in has expired or was already used",
        "Each sign-in works once, in the browser that started it. Start a new one.",
    )
    DENIED = (
        403,
        "Your company's sign-on did not let you in",
        "The sign-in was cancelled or refused there. Try again, or ask your administrator.",
    )
    NO_GROUP = (
        403,
        "You have no rights here",
        "Your company knows you, but you are in no group that gives rights at this desk. "
        "Ask your administrator to add you to one, then sign in again.",
    )
    GROUPS_LEFT_OUT = (
        403,
        "Your groups could not be read",
        "You are in more groups than your company's sign-on will list. "
        "Ask your administrator to have it send only the groups of this desk.",
    )
    INACTIVE = (
        403,
        "Your account is deactivated",
        "Ask an administrator of this desk to make it active again.",
    )
    WRONG_ISSUER = (
        400,
        "The answer came from the wrong issuer",
        "It does not name the provider that this site trusts. "
        "Ask your administrator to check OIDC_ISSUER. The server's log has the details.",
    )
    INVALID = (
        400,
        "The sign-in could not be verified",
        "Try again. If it happens again, tell your administrator: the server's log has the cause.",
    )
    UNREACHABLE = (
        503,
        "Your company's sign-on is not answering",
        "Try again in a moment. Those who are already signed in can go on working.",
    )

    def __init__(self, status: int, heading: str, advice: str) -> None:
        self.status, self.heading, self.advice = status, heading, advice


class Refused(Exception):
    def __init__(self, why: Why, cause: str = "") -> None:
        """`cause` is for the log."""
        super().__init__(cause)
        self.why, self.cause = why, cause
