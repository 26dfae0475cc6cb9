"""Rights and tokens. Every change to them is audited."""

import hashlib
import secrets
from dataclasses import replace

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit, statements
from approvals.actors import Actor
from approvals.models import Member, Token


def record_account(
    action: str, user: User, *, actor: Actor, note: str = "", **data: object
) -> None:
    """Audit an account's standing. Call it in the transaction that saved `user`."""
    flags = {name: getattr(user, name) for name in ("is_active", "is_staff", "is_superuser")}
    permissions = list(user.user_permissions.values_list("codename", flat=True))
    standing = {"user": user.pk, **flags, "permissions": permissions}
    audit.record(action, actor, note=note, data={**standing, **data})


@transaction.atomic
def save_rights(member: Member, *, actor: Actor) -> None:
    member.save()
    rights = {"roles": member.roles, "queues": member.queues, "ceiling": member.ceiling}
    audit.record("member.changed", actor, data={"user": member.pk, **rights})


@transaction.atomic
def issue_token(member: Member, role: str, *, actor: Actor) -> str:
    """A new token's secret, which cannot be read back later."""
    secret = f"rbk_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(member=member, role=role, digest=_digest(secret))
    audit.record("token.issued", actor, data={"user": member.pk, "token": token.pk, "role": role})
    return secret


@transaction.atomic
def revoke_token(token: Token, *, actor: Actor) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit.record("token.revoked", actor, data={"user": token.member_id, "token": token.pk})


def bearer_of(secret: str) -> Actor | None:
    """Whom a token stands for, as long as they are active and still have its role."""
    for token in _live_tokens(_digest(secret)):
        if token.role in token.member.roles:
            return replace(Actor.member(token.member), roles=frozenset({token.role}))
    return None


@statements.query
def _live_tokens(digest: str) -> QuerySet[Token]:
    live = Token.objects.filter(revoked_at=None, member__user__is_active=True)
    return live.filter(digest=digest).select_related("member")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
