import time
from dataclasses import dataclass, field, replace
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.urls import reverse

from approvals import policy, presenters
from approvals.actors import DECIDERS, Actor
from approvals.desk import agents, presence, readable, rows, warnings
from approvals.desk.cards import Card
from approvals.desk.live import hints
from approvals.desk.views.base import ListFilters, frame, page_of, search, show, staff_page, waiting
from approvals.models import Approval, Role
from approvals.people import accounts

VIEWS = {"": "Waiting", "mine": "Mine to approve", "decided": "Decided"}


class Filters(ListFilters):
    view = forms.ChoiceField(required=False, choices=VIEWS)
    agent = forms.CharField(required=False, max_length=100)
    tool = forms.CharField(label="Action", required=False, max_length=200)
    queue = forms.CharField(required=False, max_length=50)


@staff_page
def page(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters, refusal = Filters(request.GET).read()
    context = {
        "filters": filters,
        "is_filtered": any(filters.get(name) for name in ("q", "agent", "tool", "queue", "page")),
        "views": VIEWS,
        "agents": agents.offered(
            actor, filters.get("agent", ""), with_decided=filters.get("view") == "decided"
        ),
        "tools": _tools(),
        "queues": _queues(actor),
        "unstaffed": accounts.unstaffed_queues() if actor.has(Role.SUPERVISOR) else [],
        **_rows(actor, filters, presence.everyone()),
    }
    return show(request, actor, "approvals/desk/queue.html", context, refusal)


class QueueSocket(presence.DeskSocket):
    """Most desks have the whole queue open, so it is drawn once and sent to all who may see it."""

    group = hints.QUEUE

    def news(self, request: HttpRequest, since: float) -> str:
        round_ = _round_after(since)
        # Nobody is told that they themselves have a request open.
        is_viewer = any(viewer.user_id == self.actor.user_id for viewer in round_.viewers)
        key = replace(self.actor, user_id=self.actor.user_id if is_viewer else None, ceilings={})
        if key not in round_.drawn:
            context = frame(self.actor) | _rows(self.actor, {}, round_.viewers)
            request.path, request.GET = reverse("desk:queue"), QueryDict()
            round_.drawn[key] = render_to_string("approvals/desk/queue_news.html", context, request)
        return round_.drawn[key]


@dataclass
class Round:
    """One drawing of the queue for each set of rights, shared by the sockets that have it."""

    began: float = field(default_factory=time.monotonic)
    viewers: list[presence.Viewer] = field(default_factory=presence.everyone)
    drawn: dict[Actor, str] = field(default_factory=dict)


_round = Round(began=0, viewers=[])


def _round_after(moment: float) -> Round:
    """All that it holds was read after that moment. Sockets share one thread, so need no lock."""
    global _round
    if _round.began <= moment:
        _round = Round()
    return _round


def _rows(
    actor: Actor, filters: dict[str, Any], viewers: list[presence.Viewer]
) -> dict[str, object]:
    found = page_of(_matching(actor, filters), filters.get("page"), readable.for_list)
    others = presence.others(viewers, actor)
    drawn = [
        rows.draw(Card(one, others[one.pk]), its, decides=actor.has(*DECIDERS))
        for one, its in warnings.of(found.rows).items()
    ]
    return {"page": found, "rows": drawn}


def _matching(actor: Actor, filters: dict[str, Any]) -> QuerySet[Approval]:
    if filters.get("view") == "decided":
        found = actor.visible().filter(decided_at__isnull=False).order_by("-decided_at")
        found = found.prefetch_related("decided_by")
    else:
        found = waiting(actor).order_by("expires_at", "pk")
    if filters.get("view") == "mine":
        found = found.exclude(first_approved_by=actor.user_id).exclude(actor.own_requests())
        found = found.filter(actor.within_ceiling())
    searched = ("evidence__search", "subject", "offer_id", "on_behalf_of")
    found = found.filter(search(filters.get("q", ""), *searched))
    exact = {name: filters[name] for name in ("agent", "tool", "queue") if filters.get(name)}
    return found.filter(**exact)


def _tools() -> dict[str, str]:
    """The noun of each tool that can need a decision."""
    return {
        tool: presenters.of(agent).action(tool).noun
        for agent, rules in {"": policy.current(), **policy.by_agent()}.items()
        for tool in rules.tools
        if not rules.is_free(tool)
    }


def _queues(actor: Actor) -> list[str]:
    named = {queue for rules in policy.every() for queue in rules.queues}
    return sorted(named if actor.has_every_queue else actor.queues)
