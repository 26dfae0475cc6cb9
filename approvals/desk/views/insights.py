"""How the desk is doing, with the supervisor's brake beside it."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals import controls, decisions, policy, presenters
from approvals.actors import Actor
from approvals.desk import agents, figures, needless_waits
from approvals.desk.live import hints
from approvals.desk.views.base import cleaned, show, staff_page, waiting, written
from approvals.errors import Invalid, Refusal
from approvals.models import Role
from approvals.money import DIGITS, PLACES
from approvals.validation import storable

WEEK = 7 * 24 * 60
ENDINGS = {"resume": controls.resume, "end": controls.end_override}


class Seen(forms.Form):
    seen = forms.IntegerField(required=False, min_value=0, max_value=2**62)


class Override(forms.Form):
    agent = forms.CharField(required=False)
    limit = forms.DecimalField(
        required=False, min_value=0, max_digits=DIGITS, decimal_places=PLACES
    )
    cap = forms.DecimalField(required=False, min_value=0, max_digits=DIGITS, decimal_places=PLACES)
    deadline = forms.IntegerField(required=False, min_value=1, max_value=WEEK)
    duration = forms.IntegerField(min_value=1, max_value=WEEK)


@staff_page
def page(request: HttpRequest, actor: Actor) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        try:
            _act(request, actor)
        except Refusal as caught:
            refusal = caught
        else:
            hints.changed()
            return redirect(request.get_full_path())

    span = figures.SPANS.get(request.GET.get("span", ""), figures.SPANS["day"])
    agent = storable(request.GET.get("agent", ""))[:100]
    its = {"agent": agent} if agent else {}
    requests = actor.visible().filter(**its)
    context: dict[str, object] = {
        "agent": agent,
        "agents": agents.offered(actor, agent, with_decided=True),
        "its_waiting": waiting(actor).filter(**its).count() if agent else None,
        "spans": figures.SPANS,
        "span": span,
        "figures": figures.gather(requests, span, agent),
        "needless_waits": needless_waits.among(requests),
        "limits": _limits(controls.in_force()),
        "supervises": actor.has(Role.SUPERVISOR),
    }
    return show(request, actor, "approvals/desk/insights.html", context, refusal)


def _act(request: HttpRequest, actor: Actor) -> None:
    actor.require(Role.SUPERVISOR)
    note = written(request)
    decisions.check_note(note)
    do, seen = request.POST.get("do", ""), cleaned(Seen(request.POST))["seen"]
    if do == "pause":
        controls.pause(actor=actor, note=note)
    elif do in ENDINGS:
        ENDINGS[do](actor=actor, note=note, seen=seen)
    else:
        controls.override(_wanted(request), actor=actor, note=note, seen=seen)


def _wanted(request: HttpRequest) -> controls.Override:
    given = cleaned(Override(request.POST))
    if all(given[name] is None for name in ("limit", "cap", "deadline")):
        raise Invalid("Give a limit, a cap or a deadline.")
    return controls.Override(
        duration_seconds=given["duration"] * 60,
        deadline_seconds=given["deadline"] and given["deadline"] * 60,
        limit=given["limit"],
        cap=given["cap"],
        agent=given["agent"],
    )


def _limits(now: controls.InForce) -> list[dict[str, object]]:
    """What each agent may spend by itself at this moment."""
    capped_in = now.cap and policy.current().limit.currency
    return [
        {
            "agent": agent,
            "amount": now.limit_of(agent) if capped_in in (None, rules.limit.currency) else None,
            "policy": rules.limit,
            "total": rules.total,
            "each": presenters.of(agent).limit_unit(rules.limit.per),
        }
        for agent, rules in (policy.by_agent() or {"": policy.current()}).items()
    ]
