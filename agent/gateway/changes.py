"""Noticing that a server has changed what it says of a tool, and a supervisor's accepting that.

A description steers the client's model, and a schema says what the policy's arguments mean.
"""

from __future__ import annotations

import difflib
import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from django.db import transaction
from django.db.models import QuerySet

from agent.gateway.models import KnownTool
from approvals import audit, statements
from approvals.actors import Actor
from approvals.errors import Conflict
from approvals.models import Approval, Role

if TYPE_CHECKING:  # Slow to import, and every command loads this module.
    from mcp_types import Tool

PARTS = {
    "title": "title",
    "description": "description",
    "input_schema": "input schema",
    "output_schema": "output schema",
}


@dataclass(frozen=True)
class Change:
    known: KnownTool

    @cached_property
    def version(self) -> str:
        """Stands for exactly this new definition."""
        return hashlib.sha256(self.known.offered.encode()).hexdigest()

    @cached_property
    def parts(self) -> dict[str, list[str]]:
        """For each part that differs, its lines. Each begins with `-`, `+` or a space."""
        old, new = json.loads(self.known.accepted), json.loads(self.known.offered)
        diffs = {
            label: [*difflib.unified_diff(_lines(old[part]), _lines(new[part]), lineterm="")]
            for part, label in PARTS.items()
        }
        return {label: lines[3:] for label, lines in diffs.items() if lines}  # Without its heading.

    @property
    def words(self) -> str:
        parts, name = " and ".join(self.parts), self.known.name
        return f"The server changed the {parts} of {name} (version {self.version[:12]})."

    @property
    def text(self) -> str:
        return "\n".join(f"{label}:\n" + "\n".join(lines) for label, lines in self.parts.items())

    def as_accepted(self, offered: Tool) -> Tool:
        """What clients are shown meanwhile, so that no model reads the new words."""
        accepted = json.loads(self.known.accepted)
        if accepted["output_schema"] != offered.output_schema:
            accepted["output_schema"] = None  # A client would refuse results that break it.
        return type(offered)(name=offered.name, **accepted)

    def concerns(self, approval: Approval) -> bool:
        return (approval.agent, approval.tool) == (self.known.agent, self.known.name)


def _lines(part: object) -> list[str]:
    if part is None:
        return []
    text = part if isinstance(part, str) else json.dumps(part, indent=2, ensure_ascii=False)
    # Characters that a person cannot see can still instruct a model.
    visible = (c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    return "".join(visible).split("\n")


def _definition(tool: Tool) -> str:
    return json.dumps({part: getattr(tool, part) for part in PARTS}, sort_keys=True)


@statements.query
def _known(agent: str, name: str) -> QuerySet[KnownTool]:
    return KnownTool.objects.filter(agent=agent, name=name)


def find(agent: str, tool: Tool, siblings: Iterable[Tool]) -> Change | None:
    """How `tool` differs from what was accepted. On first sight, it and its siblings are."""
    if not (found := _known(agent, tool.name)):
        rows = (KnownTool(agent=agent, name=t.name, accepted=_definition(t)) for t in siblings)
        KnownTool.objects.bulk_create(rows, ignore_conflicts=True)
        found = _known(agent, tool.name)
    known, now = found[0], _definition(tool)
    if known.offered != ("" if now == known.accepted else now):
        known = _note(known.pk, now)
    return Change(known) if known.offered else None


@transaction.atomic
def _note(known_id: int, now: str) -> KnownTool:
    known = KnownTool.objects.select_for_update().get(pk=known_id)
    if known.offered != (offered := "" if now == known.accepted else now):
        known.offered = offered
        known.save(update_fields=["offered"])
        _record("tool.changed" if offered else "tool.changed_back", known, Actor.agent(known.agent))
    return known


def waiting(agents: Collection[str]) -> list[Change]:
    changed = KnownTool.objects.filter(agent__in=agents).exclude(offered="")
    return list(map(Change, changed.order_by("agent", "name")))


@transaction.atomic
def accept(agent: str, name: str, version: str, *, actor: Actor) -> None:
    """`version` is that of the change that the supervisor was shown."""
    actor.require(Role.SUPERVISOR)
    actor.require_agent(agent)
    known = KnownTool.objects.select_for_update().get(agent=agent, name=name)
    if not known.offered:
        raise Conflict(f"No change to {name} waits any more: it was accepted, or undone.")
    if Change(known).version != version:
        raise Conflict(f"{name} has changed again, so nothing was accepted. Read the new change.")
    _record("tool.accepted", known, actor)
    known.accepted, known.offered = known.offered, ""
    known.save(update_fields=["accepted", "offered"])


def _record(action: str, known: KnownTool, actor: Actor) -> None:
    data = {"agent": known.agent, "tool": known.name}
    if known.offered:
        data |= {"version": Change(known).version, "change": Change(known).text}
    audit.record(action, actor, agent=known.agent, data=data)
