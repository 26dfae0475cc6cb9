"""Finding audit entries. Each filter has an index, and pages follow a cursor, never an offset."""

from contextlib import suppress
from datetime import UTC, datetime, time
from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.models import AbstractBaseUser
from django.db.models import F, Func, Q, QuerySet
from django.db.models.lookups import Exact

from approvals import audit
from approvals.models import AuditEntry, Outcome
from approvals.people.users import USERNAME, User

NO_OUTCOME = "none"
OUTCOMES = [
    ("", "Any"),
    *Outcome.choices,
    ("denied", "Denied"),
    (NO_OUTCOME, "None (people, controls)"),
]
COMMON = (Outcome.AUTO, Outcome.PENDING, Outcome.APPROVED)


class Unindexed(Func):
    """A column whose index SQLite must not choose. Lacking statistics, it would guess wrong."""

    template = "%(expressions)s"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="+%(expressions)s", **context)


def _day() -> forms.DateField:
    return forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))


class Search(forms.Form):
    q = forms.CharField(
        label="Subject, run or approval",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Name or id"}),
    )
    reviewer = forms.CharField(
        required=False, max_length=150, widget=forms.TextInput({"list": "reviewers"})
    )
    tool = forms.CharField(
        required=False, max_length=200, widget=forms.TextInput({"list": "tools"})
    )
    outcome = forms.ChoiceField(required=False, choices=OUTCOMES)
    since = _day()
    until = _day()
    before = forms.ModelChoiceField(
        AuditEntry.objects.only("at"),
        required=False,
        widget=forms.HiddenInput,
        error_messages={"invalid_choice": "This link leads to an entry that does not exist."},
    )

    def clean_reviewer(self) -> AbstractBaseUser | None:
        name = self.cleaned_data["reviewer"]
        user = User.objects.filter(**{USERNAME: name}).first() if name else None
        if name and not user:
            raise forms.ValidationError("Nobody has this username.")
        return user

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "This is before the first day.")

    def entries(self, before: AuditEntry | None = None) -> QuerySet[AuditEntry]:
        """All that match, newest first, from `before` or the form's own cursor on."""
        asked = self.cleaned_data
        found = AuditEntry.objects.order_by("-at", "-pk")
        if asked["q"]:
            found = found.filter(_about(asked["q"]))
        for rank, (column, value) in enumerate(self._narrowest_first()):
            leads = rank == 0 and not asked["q"]
            found = found.filter(Exact(F(column) if leads else Unindexed(column), value))
        if asked["since"]:
            found = found.filter(at__gte=datetime.combine(asked["since"], time.min, UTC))
        ends = [datetime.combine(asked["until"], time.max, UTC)] if asked["until"] else []
        if last := before or asked["before"]:
            found = found.exclude(at=last.at, pk__gte=last.pk)
            ends.append(last.at)
        # One upper bound: given two, SQLite would start from the first and not the nearer.
        return found.filter(at__lte=min(ends)) if ends else found

    def _narrowest_first(self) -> list[tuple[str, object]]:
        user, tool, outcome = (self.cleaned_data[name] for name in ("reviewer", "tool", "outcome"))
        by_user = [("user", user.pk)] if user else []
        by_tool = [("tool", tool)] if tool else []
        by_outcome = [("outcome", "" if outcome == NO_OUTCOME else outcome)] if outcome else []
        return [*by_user, *(by_tool + by_outcome if outcome in COMMON else by_outcome + by_tool)]


def _about(words: str) -> Q:
    subjects = {words, words.upper()}
    named = Q(subject__in=subjects)
    with suppress(ValueError):
        named |= Q(run_id=UUID(words)) | Q(approval_id=UUID(words))
    by_entry = AuditEntry.objects.filter(named).values("pk")
    return Q(pk__in=by_entry.union(audit.about(subjects).values("pk")))
