"""Refusals. Each one's text is a sentence for the person or model that was refused."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from approvals.models import Approval


class Refusal(Exception):
    pass


class Invalid(Refusal):
    """The input is wrong."""


class Forbidden(Refusal):
    """This actor lacks the right."""


class Conflict(Refusal):
    """The state of things does not allow it."""


class Unavailable(Conflict):
    """The offer is known and cannot be had: sold out, cancelled, or not for this subject."""


class TooMany(Refusal):
    """The same request may be taken later."""

    def __init__(self, words: str, seconds: float) -> None:
        super().__init__(words)
        self.seconds = max(1, math.ceil(seconds))


class NotAllowed(Refusal):
    """A tool was asked to write without an allowance that covers the call."""


class AlreadyDecided(Conflict):
    def __init__(self, approval: "Approval") -> None:
        super().__init__(f"This request is already closed as {approval.outcome}.")
        self.approval = approval


class DeadlinePassed(Conflict):
    def __init__(self) -> None:
        super().__init__("This request has expired, and its action was not carried out.")
