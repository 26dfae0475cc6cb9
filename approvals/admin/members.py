"""People's rights at the gate. Each change commits with its audit entry."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from pydantic import TypeAdapter, ValidationError

from approvals.actors import Actor
from approvals.admin.stale import FreshForm, LockingAdmin
from approvals.errors import Invalid
from approvals.models import Member, Role
from approvals.people import accounts, ceilings
from approvals.thresholds import Queue

RIGHTS = ("roles", "queues", "ceilings")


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


class RightsForm(forms.ModelForm[Any]):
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

    def clean_queues(self) -> Any:
        queues = self.cleaned_data["queues"]
        if not queues and Role.REVIEWER in self.cleaned_data.get("roles", []):
            raise forms.ValidationError("A reviewer needs a queue, such as duty, to see requests.")
        return queues


class MemberForm(FreshForm, RightsForm):
    pass


class MemberAdmin(LockingAdmin):
    form = MemberForm
    fields = ["user", *RIGHTS]
    raw_id_fields = ["user"]
    list_display = ["user", "role_names", "queue_names", "ceiling"]
    list_select_related = ["user"]

    @admin.display(description="Roles")
    def role_names(self, member: Member) -> str:
        return ", ".join(member.roles)

    @admin.display(description="Queues")
    def queue_names(self, member: Member) -> str:
        return ", ".join(member.queues)

    def ceiling(self, member: Member) -> str:
        return ceilings.shown(member.ceilings)

    def get_readonly_fields(self, request: HttpRequest, obj: Member | None = None) -> list[str]:
        return ["user"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Member | None = None) -> bool:
        """Their roles are taken away instead, which is audited."""
        return False

    def save_model(self, request: HttpRequest, obj: Member, form: Any, change: bool) -> None:
        accounts.save_rights(obj, actor=Actor.signed_in(request))
