"""Accounts and their rights at the gate. Each change commits with its audit entry."""

from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Permission, User
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from pydantic import TypeAdapter, ValidationError

from approvals import audit, people, policy
from approvals.actors import Actor
from approvals.models import Member, Role
from approvals.money import money
from approvals.policy import Queue

FLAGS = ("is_active", "is_staff", "is_superuser")
NEVER_GRANTED = "^(add|change|delete)_auditentry$|^delete_(user|token)$"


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


class RightsForm(forms.ModelForm[Member]):
    roles = forms.MultipleChoiceField(
        choices=Role.choices,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Clients start runs. Reviewers decide in their queues, supervisors in all. "
        "Auditors read.",
    )
    queues = QueuesField(required=False, help_text="Separated by spaces.")

    def clean_ceiling(self) -> Any:
        if (ceiling := self.cleaned_data["ceiling"]) and ceiling < 0:
            raise forms.ValidationError("A ceiling cannot be negative.")
        return ceiling


class RightsInline(admin.StackedInline[Member, User]):
    model = Member
    form = RightsForm
    can_delete = False
    verbose_name = verbose_name_plural = "rights at the gate"

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True  # To whoever may see the user's page.

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("auth.change_user")

    has_add_permission = has_change_permission


class UserAdmin(auth.UserAdmin[User]):
    inlines = [RightsInline]
    fieldsets = [
        (None, {"fields": ["username", "password", "is_active"]}),
        ("Contact", {"fields": ["first_name", "last_name", "email"]}),
        ("Rights in this admin", {"fields": ["is_staff", "is_superuser", "user_permissions"]}),
    ]
    list_display = ["username", "roles", "queues", "ceiling", *FLAGS]
    list_filter = FLAGS
    list_select_related = ["member"]
    filter_horizontal = []

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        # Only what opens a page here, as check boxes: Django's two-list picker fails WCAG.
        shown = filter(self.admin_site.is_registered, apps.get_models())
        types = ContentType.objects.get_for_models(*shown).values()
        useful = Permission.objects.filter(content_type__in=types).select_related("content_type")
        return db_field.formfield(
            queryset=useful.exclude(codename__regex=NEVER_GRANTED),
            widget=forms.CheckboxSelectMultiple,
            help_text="For staff.",
        )

    def roles(self, user: User) -> str:
        return ", ".join(user.member.roles)

    def queues(self, user: User) -> str:
        return ", ".join(user.member.queues)

    def ceiling(self, user: User) -> str | None:
        ceiling = user.member.ceiling
        return None if ceiling is None else money(ceiling, policy.current().limit.currency)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        """The log refers to a user from their creation on, so they are deactivated instead."""
        return False

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        form.save_m2m()
        actor, user = Actor.signed_in(request), form.instance
        if not change:
            people.record_account("user.created", user, actor=actor)
        elif changed := form.changed_data:
            # Names and addresses are personal, so they go in the note and not in the data.
            texts = [name for name in changed if isinstance(getattr(user, name), str)]
            note = "; ".join(f"{n}: {form.initial[n]!r} to {getattr(user, n)!r}" for n in texts)
            people.record_account("user.changed", user, actor=actor, note=note, changed=changed)
        for formset in formsets:
            for member in formset.save(commit=False):
                people.save_rights(member, actor=actor)

    def user_change_password(
        self, request: HttpRequest, id: str, form_url: str = ""
    ) -> HttpResponse:
        with transaction.atomic():
            return super().user_change_password(request, id, form_url)

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        # Django's only hook between saving a new password and answering.
        if isinstance(form, self.change_password_form):
            action = "password.changed" if form.user.has_usable_password() else "password.disabled"
            audit.record(action, Actor.signed_in(request), data={"user": form.user.pk})
        return super().construct_change_message(request, form, formsets, add)
