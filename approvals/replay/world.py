"""What limits, totals, rejections and controls would have stood at, as a replay's time goes on."""

import heapq
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import count

from approvals.controls import InForce
from approvals.models import AuditEntry, Control
from approvals.policy import Policy
from approvals.replay import past
from approvals.replay.past import Request
from approvals.verdicts import Standing

Account = tuple[str, str | None]
"""An agent and a subject. With None for the subject, the agent's total."""


class World:
    def __init__(self) -> None:
        self._spent: defaultdict[Account, Decimal] = defaultdict(Decimal)
        self._frozen: defaultdict[str, set[str]] = defaultdict(set)  # Agents, by subject.
        self._controls = InForce()
        self._due: list[tuple[datetime, int, Callable[[], object]]] = []
        self._order = count()
        for entry in past.acts():
            self._at(entry.at, partial(self._act, entry))

    def standing(self, request: Request) -> Standing:
        """Time moves on to this request."""
        while self._due and self._due[0][0] <= request.at:
            heapq.heappop(self._due)[2]()
        agent, subject = request.agent, request.subject
        is_frozen = agent in self._frozen.get(subject, ())
        spent, in_all = self._spent[agent, subject], self._spent[agent, None]
        return Standing(agent, spent, is_frozen, self._controls, in_all)

    def spend(
        self, request: Request, rules: Policy, amount: Decimal, until: datetime | None = None
    ) -> None:
        """It counts until it leaves each window, or is given back."""
        windows: dict[Account, float | None] = {
            (request.agent, request.subject): rules.limit.window_seconds
        }
        if rules.total:
            windows[request.agent, None] = rules.total.window_seconds
        for account, seconds in windows.items():
            self._add(account, amount)
            leaves = request.at + timedelta(seconds=seconds) if seconds else None
            if end := min(filter(None, (leaves, until)), default=None):
                self._at(end, partial(self._add, account, -amount))

    def reject(self, request: Request) -> None:
        freeze = partial(self._frozen[request.subject].add, request.agent)
        self._at(request.decided_at or request.at, freeze)

    def _at(self, moment: datetime, step: Callable[[], object]) -> None:
        heapq.heappush(self._due, (moment, next(self._order), step))

    def _add(self, account: Account, amount: Decimal) -> None:
        self._spent[account] += amount

    def _act(self, entry: AuditEntry) -> None:
        match entry.action, json.loads(entry.data):
            case "rejection.lifted", _:
                frozen = self._frozen[getattr(entry, "about", "")]
                agent = getattr(getattr(entry, "detail", None), "agent", "")
                frozen -= {agent} if agent else set(frozen)  # Early entries name no agent.
            case "spending.paused", _:
                self._controls = replace(self._controls, pause=Control(pauses=True))
            case "spending.resumed", _:
                self._controls = replace(self._controls, pause=None)
            case "override.set", {"limit": str(limit), "ends_at": str(ends_at)} as terms:
                control = Control(limit=Decimal(limit), agent=terms.get("agent", ""))
                self._controls = replace(self._controls, limit=control)
                self._at(datetime.fromisoformat(ends_at), partial(self._end, control))
            case "override.ended", _:
                self._controls = replace(self._controls, limit=None)

    def _end(self, control: Control) -> None:
        if self._controls.limit is control:
            self._controls = replace(self._controls, limit=None)
