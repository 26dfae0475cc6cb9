"""The forms for an account, its rights at the gate and its password."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth import forms as auth
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from approvals.admin.members import RIGHTS, RightsForm
from approvals.admin.stale import FreshForm
from approvals.models import Member

FLAGS = ("is_active", "is_staff", "is_superuser")
LAST_ADMINISTRATOR = (
    "This is the last administrator, so nobody could manage people afterwards. "
    "First give someone else a password, staff status and superuser status."
)


def administrators() -> QuerySet[User]:
    """Those who can sign in to the admin and do everything there."""
    users = User.objects.filter(**dict.fromkeys(FLAGS, True))
    can_sign_in = Q(identity__issuer=settings.OIDC_ISSUER)
    if settings.PASSWORD_SIGN_IN:
        can_sign_in |= ~Q(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    return users.filter(can_sign_in)


def _is_last_administrator(user: User) -> bool:
    return list(administrators()[:2]) == [user]


class AccountForm(RightsForm):
    """Adds the fields of the user's `Member`, which start at its defaults if they have none."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.member: Member = getattr(self.instance, "member", None) or Member()
        self.initial = {**self.initial, **{name: getattr(self.member, name) for name in RIGHTS}}


class AddForm(AccountForm, auth.AdminUserCreationForm[User]):
    pass


class ChangeForm(FreshForm, AccountForm, auth.UserChangeForm[User]):
    def clean(self) -> None:
        super().clean()
        if not all(map(self.cleaned_data.get, FLAGS)) and _is_last_administrator(self.instance):
            raise forms.ValidationError(LAST_ADMINISTRATOR)


class PasswordForm(auth.AdminPasswordChangeForm[User]):
    def clean(self) -> Any:
        cleaned = super().clean()
        if settings.OIDC_ISSUER and hasattr(self.user, "identity"):
            raise forms.ValidationError("This account uses single sign-on, so it has no password.")
        if not self.cleaned_data["set_usable_password"] and _is_last_administrator(self.user):
            self.add_error("usable_password", LAST_ADMINISTRATOR)
        return cleaned
