import re
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from approvals import policy
from approvals.actors import Actor
from approvals.admin.stale import PAGE, NeverRefilled
from approvals.models import Member, Token
from approvals.people import accounts
from approvals.people.users import USERNAME


def _agents() -> list[tuple[str, str]]:
    declared = [(name, name) for name in policy.by_agent()]
    return [*declared, (policy.CLIENT, "Their own agent, which asks the gate from elsewhere")]


class IssueForm(forms.ModelForm[Token]):
    agents = forms.MultipleChoiceField(
        choices=_agents,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Tick those that the token is for. With none ticked, it reaches them all.",
    )

    @property
    def shown(self) -> int:
        """The newest token when the page was made. By it, a form that is sent again is known."""
        return Token.objects.order_by("pk").values_list("pk", flat=True).last() or 0

    def clean(self) -> None:
        member, role = self.cleaned_data.get("member"), self.cleaned_data.get("role")
        if member and not member.user.is_active:
            self.add_error("member", f"{member} is deactivated, so a token would not work.")
        elif member and role and role not in member.roles:
            self.add_error("role", f"{member} does not have this role. Give it to them first.")
        elif member and role and (token := self._issued_meanwhile(member, role)):
            raise forms.ValidationError(
                f"No token was made, because {member} was given {token} after this form was "
                "opened. It cannot be shown again: if it was not copied, revoke it. "
                "To issue another, save again."
            )

    def _issued_meanwhile(self, member: Member, role: str) -> Token | None:
        Member.objects.select_for_update(no_key=True).get(pk=member.pk)  # Against a double click.
        shown = self.data.get("shown", "")
        newest = int(shown) if re.fullmatch("[0-9]{1,18}", shown) else 0
        return member.tokens.filter(role=role, pk__gt=newest).last()


class TokenAdmin(NeverRefilled):
    form = IssueForm
    change_form_template = PAGE
    list_display = ["__str__", "member", "reaches", "created_at", "works", "revoked_at"]
    list_display_links = None
    list_filter = ["role", ("revoked_at", admin.EmptyFieldListFilter)]
    list_select_related = ["member__user"]
    search_fields = [f"member__user__{USERNAME}"]
    fields = ["member", "role", "agents"]
    actions = ["revoke"]

    @admin.display(description="Agents")
    def reaches(self, token: Token) -> str:
        return ", ".join(token.agents) or "All"

    @admin.display(boolean=True)
    def works(self, token: Token) -> bool:
        member = token.member
        return not token.revoked_at and member.user.is_active and token.role in member.roles

    def has_change_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return obj is None and super().has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return False

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        members = db_field.related_model.objects.select_related("user").order_by(
            f"user__{USERNAME}"
        )
        return super().formfield_for_foreignkey(db_field, request, queryset=members, label="User")

    def add_view(
        self, request: HttpRequest, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        one_button = {"show_save_and_continue": False, "show_save_and_add_another": False}
        return super().add_view(request, form_url, {"title": "Issue a token", **one_button})

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        actor, own = Actor.signed_in(request), policy.CLIENT + obj.member.user.get_username()
        agents = [own if name == policy.CLIENT else name for name in form.cleaned_data["agents"]]
        obj.secret = accounts.issue_token(obj.member, obj.role, actor=actor, agents=agents)

    def log_addition(self, request: HttpRequest, obj: Token, message: Any) -> Any:
        """The audit log has it, and `obj` is only the form's unsaved copy."""

    def response_add(
        self, request: HttpRequest, obj: Token, post_url_continue: str | None = None
    ) -> HttpResponse:
        # No redirect, which would have to keep the secret in a cookie or the session.
        context = {**self.admin_site.each_context(request), "title": "Token issued", "token": obj}
        return TemplateResponse(request, "approvals/admin/token_issued.html", context)

    @admin.action(description="Revoke selected tokens", permissions=["change"])
    def revoke(self, request: HttpRequest, queryset: QuerySet[Token]) -> None:
        actor, live = Actor.signed_in(request), queryset.filter(revoked_at=None)
        for token in live:
            accounts.revoke_token(token, actor=actor)
        self.message_user(request, f"Tokens revoked: {len(live)}.")
