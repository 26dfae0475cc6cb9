"""What has happened to a case since a page showed it. Its forms carry the page's `version`."""

from enum import Enum

from django.db.models import Max

from approvals import presenters
from approvals.errors import Conflict
from approvals.models import Case, Cause


class Change(Enum):
    """What each part of a version stands for."""

    WRITTEN = "the {asker} has written"
    CAUSE = "a new reason was added"
    HOLDER = "it has changed hands"


def version_of(case: Case) -> str:
    # Of later cases too, so that this one's page cannot lift a rejection that it never showed.
    causes = Cause.objects.filter(case__agent=case.agent, case__subject=case.subject)
    causes = causes.filter(case__key=case.key)
    heard = presenters.of(case.agent).last_heard(case)
    latest = causes.aggregate(pk=Max("pk"))["pk"]
    return ".".join(str(part or 0) for part in (heard, latest, case.claimed_by_id))


def check(case: Case, version: str | None) -> None:
    """Refuse to act on a locked case that has news, or may have."""
    if not version:
        raise Conflict(
            "This page is out of date. Nothing was changed: read the case, then try again."
        )
    if changes := _since(case, version):
        asker = presenters.of(case.agent).asker
        words = " and ".join(change.value for change in changes).format(asker=asker)
        raise Conflict(
            f"Since you opened this case, {words}. "
            "Nothing was changed: read the case, then try again."
        )


def has_written_since(case: Case, version: str | None) -> bool:
    return Change.WRITTEN in _since(case, version)


def _since(case: Case, version: str | None) -> list[Change]:
    parts = zip(Change, version_of(case).split("."), f"{version or ''}..".split("."), strict=False)
    return [change for change, now, then in parts if now != then]
