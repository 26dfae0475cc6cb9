"""Each policy that comes into force is stored and audited once, with what it changed."""

from functools import partial

from django.db import IntegrityError, transaction

from approvals import audit, policy
from approvals.actors import Actor
from approvals.models import AgentTotal, PolicyChange
from approvals.policy import Policy

OTHER_CLIENTS = f"{policy.CLIENT}*"
"""Stands for all gate clients that have no policy of their own."""

_recorded: set[tuple[str, str]] = set()


def record_all() -> None:
    """For a process that is about to give verdicts. An agent that is gone has lost its policy."""
    known = PolicyChange.objects.values_list("agent", flat=True).distinct()
    for agent in sorted({*in_force(), *known}):
        _record(agent, policy.of(agent))


def ensure_recorded(agent: str, rules: Policy) -> None:
    """So that no verdict names a version that the log lacks. After the first, this is free."""
    if (name := listed_as(agent), rules.version) not in _recorded:
        _record(name, rules)


def in_force() -> dict[str, Policy]:
    others = {OTHER_CLIENTS: policy.current()} if policy.follows_policy_file(OTHER_CLIENTS) else {}
    return policy.by_agent() | others


def listed_as(agent: str) -> str:
    is_other = agent.startswith(policy.CLIENT) and agent not in policy.declared
    return OTHER_CLIENTS if is_other else agent


def differences(old: dict[str, str], new: dict[str, str]) -> dict[str, dict[str, str | None]]:
    return {
        key: {"from": old.get(key), "to": new.get(key)}
        for key in sorted({*old, *new})
        if old.get(key) != new.get(key)
    }


def _record(agent: str, rules: Policy) -> None:
    last = PolicyChange.objects.filter(agent=agent).order_by("number").last()
    if not (last and last.version == rules.version):
        try:
            _add(agent, rules, last)
        except IntegrityError:  # Another process recorded its own first, which may be this one.
            _record(agent, rules)
    transaction.on_commit(partial(_recorded.add, (agent, rules.version)))


@transaction.atomic
def _add(agent: str, rules: Policy, last: PolicyChange | None) -> None:
    number = last.number + 1 if last else 1
    PolicyChange.objects.create(
        agent=agent, number=number, version=rules.version, keys=rules.flattened
    )
    # An earlier version may be back, and its total has missed what was spent in between.
    totals = AgentTotal.objects.filter(agent__startswith=agent.removesuffix("*"))
    totals.filter(policy_version=rules.version).update(policy_version="")
    data = {
        "agent": agent,
        "version": rules.version,
        "previous": last and last.version,
        "changes": differences(last.keys if last else {}, rules.flattened),
    }
    audit.record("policy.changed", Actor("configuration"), data=data)
