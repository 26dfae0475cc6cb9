"""The forms for an account, its rights at the gate and its password."""

from typing import Any

from django import forms
from django.contrib.auth import forms as auth
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import User
from django.db.models import QuerySet
from pydantic import TypeAdapter, ValidationError

from approvals.admin.stale import FreshForm
from approvals.errors import Invalid
from approvals.models import Member, Role
from approvals.people import ceilings
from approvals.policy import Queue

FLAGS = ("is_active", "is_staff", "is_superuser")
RIGHTS = ("roles", "queues", "ceilings")
LAST_ADMINISTRATOR = (
    "This is the last administrator, so nobody could manage people afterwards. "
    "First give someone else a password, staff status and superuser status."
)


def administrators() -> QuerySet[User]:
    """Those who can sign in to the admin and do everything there."""
    users = User.objects.filter(**dict.fromkeys(FLAGS, True))
    return users.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)


def _is_last_administrator(user: User) -> bool:
    return list(administrators()[:2]) == [user]


class QueuesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return " ".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        names = sorted(set((value or "").replace(",", " ").split()))
        try:
            return TypeAdapter(list[Queue]).validate_python(names)
        except ValidationError:
            raise forms.ValidationError(
                "A queue's name has up to 50 small letters, digits, hyphens and underscores."
            ) from None


class CeilingsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ceilings.written(value) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> Any:
        try:
            return ceilings.parse(value or "")
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


class RightsForm(forms.ModelForm[User]):
    """Adds the fields of the user's `Member`, which start at its defaults if they have none."""

    roles = forms.MultipleChoiceField(
        choices=Role.choices,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Clients start runs. Reviewers decide in their queues, supervisors in all. "
        "Auditors read.",
    )
    queues = QueuesField(required=False, help_text="Separated by spaces.")
    ceilings = CeilingsField(
        required=False,
        help_text="The most that they may approve at once, in each currency: 700 USD, 500 EUR. "
        "Empty means no ceiling.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.member: Member = getattr(self.instance, "member", None) or Member()
        self.initial = {**self.initial, **{name: getattr(self.member, name) for name in RIGHTS}}

    def clean_queues(self) -> Any:
        queues = self.cleaned_data["queues"]
        if not queues and Role.REVIEWER in self.cleaned_data.get("roles", []):
            raise forms.ValidationError("A reviewer needs a queue, such as duty, to see requests.")
        return queues


class AddForm(RightsForm, auth.AdminUserCreationForm[User]):
    pass


class ChangeForm(FreshForm, RightsForm, auth.UserChangeForm[User]):
    def clean(self) -> None:
        super().clean()
        if not all(map(self.cleaned_data.get, FLAGS)) and _is_last_administrator(self.instance):
            raise forms.ValidationError(LAST_ADMINISTRATOR)


class PasswordForm(auth.AdminPasswordChangeForm[User]):
    def clean(self) -> Any:
        cleaned = super().clean()
        if not self.cleaned_data["set_usable_password"] and _is_last_administrator(self.user):
            self.add_error("usable_password", LAST_ADMINISTRATOR)
        return cleaned
