"""Bringing an account into line with what the provider says. Each change is audited."""

import re
from itertools import count

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from approvals.actors import Actor
from approvals.admin.members import RIGHTS
from approvals.models import Member
from approvals.people import accounts
from approvals.validation import storable
from rebooking.sign_on import groups
from rebooking.sign_on.models import Identity
from rebooking.sign_on.provider import Person
from rebooking.sign_on.refusals import Refused, Why


def admit(person: Person, *, actor: Actor) -> User:
    """Their account. Someone who has left every group loses their rights, and is then refused."""
    theirs = [group for name, group in groups.declared().items() if name in person.groups]
    try:
        user = _update(person, theirs, actor)
    except IntegrityError:  # Another first sign-in took the identity or the username meanwhile.
        user = _update(person, theirs, actor)
    if not (user and theirs):
        claim = settings.OIDC_GROUPS_CLAIM
        cause = f"OIDC_GROUPS_FILE has none of the claim {claim}: {sorted(person.groups)}"
        raise Refused(Why.NO_GROUP, cause)
    if not user.is_active:
        raise Refused(Why.INACTIVE)
    return user


@transaction.atomic
def _update(person: Person, theirs: list[groups.Group], actor: Actor) -> User | None:
    who = {"issuer": settings.OIDC_ISSUER, "subject": person.subject}
    is_admin = any(group.admin for group in theirs)
    fields = {**_contact(person), "is_staff": is_admin, "is_superuser": is_admin}
    known = User.objects.filter(pk__in=Identity.objects.filter(**who).values("user"))
    if user := known.select_for_update(no_key=True).first():
        if changed := [name for name, value in fields.items() if getattr(user, name) != value]:
            before = {name: getattr(user, name) for name in changed}
            known.update(**fields)
            user.refresh_from_db()
            accounts.record_changes(user, before, actor=actor)
    elif theirs:
        user = User(username=_free_username(person), **fields)
        user.set_unusable_password()
        user.save()
        Identity.objects.create(user=user, **who)
        accounts.record_account("user.created", user, actor=actor, issuer=who["issuer"])
    else:
        return None

    member = groups.rights(theirs)
    member.user = user
    stored = Member.objects.filter(user=user).values(*RIGHTS).first()
    if stored != {name: getattr(member, name) for name in RIGHTS}:
        accounts.save_rights(member, actor=actor)
    return user


def _text(person: Person, claim: str) -> str:
    value = person.claims.get(claim)
    return storable(value).strip() if isinstance(value, str) else ""


def _contact(person: Person) -> dict[str, str]:
    """What the provider leaves out stays as an administrator may have set it."""
    is_unverified = person.claims.get("email_verified") in (False, "false")
    try:
        email = User._meta.get_field("email").clean(_text(person, "email"), None)
    except ValidationError:
        email = ""
    contact = {
        "first_name": _text(person, "given_name")[:150],
        "last_name": _text(person, "family_name")[:150],
        "email": "" if is_unverified else email,
    }
    return {name: value for name, value in contact.items() if value}


def _free_username(person: Person) -> str:
    """Only a label. One that is taken gets a number, and never leads to the other account."""
    given = _text(person, "preferred_username") or _text(person, "email") or person.subject
    wanted = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(given))[:140]
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
