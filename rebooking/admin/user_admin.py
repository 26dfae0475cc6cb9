"""Accounts and their rights at the gate. Each change commits with its audit entry."""

from typing import Any

from django import forms
from django.apps import apps
from django.conf import settings
from django.contrib.admin.utils import unquote
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Permission, User
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse

from approvals import audit
from approvals.actors import Actor
from approvals.admin.members import RIGHTS
from approvals.admin.stale import LockingAdmin
from approvals.models import Member
from approvals.people import accounts, ceilings
from rebooking.admin import user_forms
from rebooking.admin.user_forms import FLAGS

NEVER_GRANTED = (
    "^(add|change|delete)_auditentry$|^delete_(user|token)$"
    "|^(add|change)_accessattempt$|^(add|delete)_delivery$"
)
FROM_GROUPS: dict[Any, str] = {
    "Rights at the gate": "Single sign-on sets these from their groups, at each sign-in.",
    "Rights in this admin": "Single sign-on sets both statuses from their groups, at each sign-in.",
}


class UserAdmin(LockingAdmin, auth.UserAdmin[User]):
    form = user_forms.ChangeForm
    add_form = user_forms.AddForm
    change_password_form = user_forms.PasswordForm
    _shared: Any = [
        ("Contact", {"fields": ["first_name", "last_name", "email"]}),
        ("Rights at the gate", {"fields": RIGHTS}),
    ]
    add_fieldsets = [*auth.UserAdmin.add_fieldsets, *_shared]
    fieldsets = [
        (None, {"fields": ["username", "password", "is_active"]}),
        *_shared,
        ("Rights in this admin", {"fields": ["is_staff", "is_superuser", "user_permissions"]}),
    ]
    list_display = ["username", *RIGHTS, *FLAGS]
    list_filter = FLAGS
    readonly_fields = ["signs_in_as"]
    list_select_related = ["member"]
    filter_horizontal = []

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if not (settings.OIDC_ISSUER and hasattr(obj, "identity")):
            return fieldsets
        rest = [(n, {**part, "description": FROM_GROUPS.get(n)}) for n, part in fieldsets[1:]]
        return [(None, {"fields": ["username", "signs_in_as", "is_active"]}), *rest]

    def signs_in_as(self, user: User) -> str:
        return str(user.identity)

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

    def ceilings(self, user: User) -> str:
        return ceilings.shown(user.member.ceilings)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        """The log refers to a user from their creation on, so they are deactivated instead."""
        return False

    def lock(self, request: HttpRequest, object_id: str) -> None:
        """The administrators too, or the last two could each remove the other."""
        if user := self.get_object(request, unquote(object_id)):
            users = User.objects.filter(Q(pk=user.pk) | Q(is_superuser=True)).order_by("pk")
            list(users.select_for_update(no_key=True))
            list(Member.objects.filter(pk=user.pk).select_for_update(no_key=True))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        form.save_m2m()
        actor, user, member = Actor.signed_in(request), form.instance, form.member
        if not change:
            accounts.record_account("user.created", user, actor=actor)
        elif changed := [name for name in form.changed_data if name not in RIGHTS]:
            before = {name: form.initial.get(name) for name in changed}
            accounts.record_changes(user, before, actor=actor)
        if any(name in RIGHTS for name in form.changed_data):
            member.user = user
            for name in RIGHTS:
                setattr(member, name, form.cleaned_data[name])
            accounts.save_rights(member, actor=actor)

    def user_change_password(
        self, request: HttpRequest, id: str, form_url: str = ""
    ) -> HttpResponse:
        with transaction.atomic():
            self.lock(request, id)
            return super().user_change_password(request, id, form_url)

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        # Django's only hook between saving a new password and answering.
        if isinstance(form, self.change_password_form):
            action = "password.changed" if form.user.has_usable_password() else "password.disabled"
            audit.record(action, Actor.signed_in(request), data={"user": form.user.pk})
        return super().construct_change_message(request, form, formsets, add)
