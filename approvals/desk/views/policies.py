"""Each agent's policy with its history, and a draft tried on its past requests."""

from datetime import timedelta
from itertools import zip_longest

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from approvals import policy, policy_history
from approvals.actors import Actor
from approvals.desk.views.base import cleaned, show, staff_page
from approvals.errors import Refusal
from approvals.models import Approval, Budget, PolicyChange, Role
from approvals.policy import Policy
from approvals.replay import drafts, judging
from approvals.validation import storable

DAYS = 30
VERSIONS = 20
REJECTED = 100


class Trial(forms.Form):
    draft = forms.CharField(max_length=50_000)
    since = forms.DateField(required=False)


@staff_page
def page(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Role.SUPERVISOR, Role.AUDITOR)
    policies = policy_history.in_force()
    agent = request.GET.get("agent") or next(iter(policies))
    if agent not in policies and not (agent == storable(agent) and _has_asked(agent)):
        raise Http404
    rules, refusal = policies.setdefault(agent, policy.of(agent)), None
    context: dict[str, object] = {
        "agents": {name: _called(name) for name in policies},
        "agent": agent,
        "version": rules.version,
        "versions": _versions(policy_history.listed_as(agent)),
        "draft": "\n".join(f"{key} = {value}" for key, value in rules.flattened.items()),
        "since": (timezone.now().date() - timedelta(days=DAYS)).isoformat(),
        "supervises": actor.has(Role.SUPERVISOR),
    }
    if request.method == "POST":
        actor.require(Role.SUPERVISOR)
        context |= {name: request.POST.get(name, "") for name in ("draft", "since")}
        try:
            context |= _tried(Trial(request.POST), agent, rules)
        except Refusal as caught:
            refusal = caught
    return show(request, actor, "approvals/desk/policies.html", context, refusal)


def _has_asked(agent: str) -> bool:
    """So has a gate client with no policy of its own, or an agent that is no longer declared."""
    return Budget.objects.filter(agent=agent).exists()


def _called(agent: str) -> str:
    return "Gate clients" if agent == policy_history.OTHER_CLIENTS else agent


def _tried(form: Trial, agent: str, rules: Policy) -> dict[str, object]:
    given = cleaned(form)
    draft = drafts.read(given["draft"], agent)
    report = judging.replay(draft, given["since"])
    rejected = report.rejected.requests[::-1][:REJECTED]
    decided = Approval.objects.select_related("decided_by").in_bulk([one.pk for one in rejected])
    return {
        "report": report,
        "rejected": [(one, decided[one.pk]) for one in rejected],
        "changes": policy_history.differences(
            rules.flattened, next(iter(draft.values()), rules).flattened
        ),
    }


def _versions(agent: str) -> list[tuple[PolicyChange, object]]:
    """The latest, each with what it changed. The very first changed nothing."""
    latest = list(PolicyChange.objects.filter(agent=agent).order_by("-number")[: VERSIONS + 1])
    return [
        (new, old and policy_history.differences(old.keys, new.keys))
        for new, old in zip_longest(latest, latest[1:])
    ][:VERSIONS]
