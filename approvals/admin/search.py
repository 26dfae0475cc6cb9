"""Finding audit entries. Each filter has an index, and pages follow a cursor, never an offset."""

from contextlib import suppress
from datetime import UTC, datetime, time
from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from approvals.models import AuditEntry, Outcome

NO_OUTCOME = "none"
OUTCOMES = [("", "Any"), *Outcome.choices, (NO_OUTCOME, "None (people, controls)")]


def _day() -> forms.DateField:
    return forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))


class Search(forms.Form):
    q = forms.CharField(
        label="Booking, run or approval",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Reference or id"}),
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

    def clean_reviewer(self) -> User | None:
        name = self.cleaned_data["reviewer"]
        user = User.objects.filter(username=name).first() if name else None
        if name and not user:
            raise forms.ValidationError("Nobody has this username.")
        return user

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "This is before the first day.")

    def entries(self) -> QuerySet[AuditEntry]:
        """All that match, newest first."""
        asked = self.cleaned_data
        found = AuditEntry.objects.order_by("-at", "-pk")
        tests: dict[str, Any] = {name: asked[name] for name in ("tool", "outcome") if asked[name]}
        if asked["outcome"] == NO_OUTCOME:
            tests["outcome"] = ""
        if asked["reviewer"]:
            tests["user"] = asked["reviewer"]
        if asked["since"]:
            tests["at__gte"] = datetime.combine(asked["since"], time.min, UTC)
        if asked["until"]:
            tests["at__lte"] = datetime.combine(asked["until"], time.max, UTC)
        if asked["q"]:
            found = found.filter(_about(asked["q"]))
        if last := asked["before"]:
            found = older(found, last.at, last.pk)
        return found.filter(**tests)


def older(entries: QuerySet[AuditEntry], at: datetime, pk: int) -> QuerySet[AuditEntry]:
    return entries.filter(at__lte=at).exclude(at=at, pk__gte=pk)


def _about(words: str) -> Q:
    about = Q(subject__in={words, words.upper()})
    with suppress(ValueError):
        about |= Q(run_id=UUID(words)) | Q(approval_id=UUID(words))
    return about
