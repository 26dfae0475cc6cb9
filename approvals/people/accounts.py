"""Rights and tokens. Every change to them is audited."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace

from django.contrib.auth.models import AbstractBaseUser, AnonymousUser
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit, policy, statements
from approvals.actors import Actor
from approvals.errors import Invalid
from approvals.models import Member, Role, Token
from approvals.people.users import User

AGENT_LENGTH = 100


def is_auditor(user: AbstractBaseUser | AnonymousUser) -> bool:
    member = getattr(user, "member", None)
    return bool(user.is_active and member and Role.AUDITOR in member.roles)


def record_account(
    action: str, user: User, *, actor: Actor, note: str = "", **data: object
) -> None:
    """Audit an account's standing. Call it in the transaction that saved `user`."""
    flags = {name: getattr(user, name) for name in ("is_active", "is_staff", "is_superuser")}
    permissions = list(user.user_permissions.values_list("codename", flat=True))
    standing = {"user": user.pk, **flags, "permissions": permissions}
    audit.record(action, actor, note=note, data={**standing, **data})


def record_changes(user: User, before: Mapping[str, object], *, actor: Actor) -> None:
    """`before` has the earlier value of each field that changed."""
    # Names and addresses are personal, so they go in the note and not in the data.
    texts = [name for name in before if isinstance(getattr(user, name), str)]
    note = "; ".join(f"{name}: {before[name]!r} to {getattr(user, name)!r}" for name in texts)
    record_account("user.changed", user, actor=actor, note=note, changed=list(before))


@transaction.atomic
def save_rights(member: Member, *, actor: Actor) -> None:
    member.save()
    rights = {"roles": member.roles, "queues": member.queues, "ceilings": member.ceilings}
    audit.record("member.changed", actor, data={"user": member.pk, **rights})


@transaction.atomic
def issue_token(member: Member, role: str, *, actor: Actor, agents: Iterable[str] = ()) -> str:
    """A new token's secret, which cannot be read back later."""
    secret = f"rbk_{secrets.token_urlsafe(32)}"
    terms = {"role": role, "agents": agents_named(agents, member)}
    token = Token.objects.create(member=member, digest=_digest(secret), **terms)
    audit.record("token.issued", actor, data={"user": member.pk, "token": token.pk, **terms})
    return secret


def agents_named(names: Iterable[str], member: Member) -> list[str]:
    """The agents that these names mean, for a token of `member`'s.

    A gate client may be named without its prefix, and a user's own needs no declaration.
    """
    known, agents = policy.by_agent().keys(), set()
    for name in names:
        meant = known & {name, policy.CLIENT + name}
        if not meant and name.removeprefix(policy.CLIENT) == member.user.get_username():
            meant = {policy.CLIENT + member.user.get_username()}
        if not meant:
            raise Invalid(
                f"There is no agent or gate client {name}. There are: {', '.join(known)}."
            )
        agents |= meant
    if any(len(agent) > AGENT_LENGTH for agent in agents):
        raise Invalid(f"With {policy.CLIENT!r}, a name has {AGENT_LENGTH} letters at most.")
    return sorted(agents)


def unstaffed_queues() -> list[str]:
    """The queues that a policy sends requests to, and that no active reviewer has."""
    active = Member.objects.filter(user__is_active=True).values_list("roles", "queues")
    staffed = {queue for roles, queues in active if Role.REVIEWER in roles for queue in queues}
    return sorted({queue for rules in policy.every() for queue in rules.queues} - staffed)


@transaction.atomic
def revoke_token(token: Token, *, actor: Actor) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit.record("token.revoked", actor, data={"user": token.member_id, "token": token.pk})


def bearer_of(secret: str) -> Actor | None:
    """Whom a token stands for, as long as they are active and still have its role."""
    for token in _live_tokens(_digest(secret)):
        if token.role in token.member.roles:
            roles, agents = frozenset({token.role}), frozenset(token.agents)
            return replace(Actor.member(token.member), roles=roles, agents=agents)
    return None


@statements.query
def _live_tokens(digest: str) -> QuerySet[Token]:
    live = Token.objects.filter(revoked_at=None, member__user__is_active=True)
    return live.filter(digest=digest).select_related("member")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
