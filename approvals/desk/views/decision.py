"""One request: its evidence, and what a reviewer can do with it."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from approvals import decisions, policy, presenters
from approvals.actors import Actor
from approvals.desk import cases, history, presence, seen, warnings
from approvals.desk.cards import Card, rights
from approvals.desk.views import answers
from approvals.desk.views.base import show, staff_page, written
from approvals.errors import Invalid, Refusal
from approvals.models import Approval
from approvals.presenters import About


@staff_page
def page(request: HttpRequest, actor: Actor, approval_id: UUID) -> HttpResponse:
    mine = actor.visible().select_related("decided_by", "first_approved_by")
    approval, refusal = mine.get(pk=approval_id), None
    if request.method == "POST":
        try:
            return _act(request, actor, approval)
        except Refusal as caught:
            approval, refusal = mine.get(pk=approval_id), caught

    card = Card(approval, presence.others(presence.everyone(), actor)[approval.pk])
    extensions = policy.of(approval.agent).max_extensions - approval.extensions
    past = history.around(actor, approval)
    others = [other for other in past["earlier"] if other.approval != approval]
    about = {"agent": approval.agent, "key": approval.subject}
    context = {
        **past,
        **_evidence(actor, card, history.said_about(approval, past["transcript"])),
        "approval": approval,
        "card": card,
        "asker": card.presenter.asker,
        "rights": rights(actor, approval),
        "extensions_left": 0 if approval.expires_at == approval.latest else extensions,
        "earlier": others,
        "successor": next((c for c in others if c.approval.previous_id == approval.pk), None),
        "case": cases.visible(actor).filter(**about, closed_at=None).first(),
        "seen_by_reviewers": [] if card.is_open else seen.recorded(approval),
        "note": written(request),
    }
    return show(request, actor, "approvals/desk/decision.html", context, refusal)


def _evidence(actor: Actor, card: Card, said: history.Said) -> dict[str, object]:
    approval = card.approval
    panel, notices = card.presenter.evidence(approval), card.presenter.notices(approval)
    found = warnings.of([approval])[approval]
    has_lapsed = warnings.has(found, About.GONE) or warnings.has(found, About.CHANGED)
    effect = "Approve, and buy nothing now" if has_lapsed else card.effect
    is_listed = not (panel or card.advice)
    is_cut = is_listed and card.listing.is_cut
    client = approval.requested_by if is_listed else None
    rows = {
        "Arguments": ["Too long for the page, which linked to all of them"] if is_cut else [],
        "Approve button": [effect],
        **{heading: told for notice in notices for heading, told in notice.seen.items()},
        **(panel.seen if panel else {}),
        f"The {card.presenter.asker}’s words": said.asker,
        "The agent’s words": [said.agent] if said.agent else [],
    }
    return {
        "panel": panel,
        "is_cut": is_cut,
        "client": client and client.get_username(),
        "of_client": history.of_client(actor, approval) if client else [],
        "notices": notices,
        "effect": effect,
        "said": said,
        "warnings": found,
        "seen": seen.sign(approval, found, rows),
    }


def _act(request: HttpRequest, actor: Actor, approval: Approval) -> HttpResponse:
    note, action, draft = written(request), request.POST.get("do", ""), approval.pk
    shown = answers.shown(request, approval).rows
    presenter = presenters.of(approval.agent)
    if (arguments := presenter.edited_arguments(approval, request.POST)) is not None:
        approval = presenter.edit(approval, arguments, actor, note, shown)
        done = "Swapped. The new request needs its own decision."
    elif outcome := answers.OUTCOMES.get(action):
        answers.report(request, [answers.give(request, actor, approval, outcome)], outcome)
        return answers.back_to_queue(request)
    elif action == "extend":
        decisions.extend(approval.pk, actor=actor, note=note)
        done = "There is more time now." + (" Your note is in the audit timeline." if note else "")
    elif action == "consent":
        actor.check_may_decide(approval)
        approval = decisions.consent(approval.pk, actor=actor, note=note)
        done = f"Recorded that the {presenter.asker} agrees."
    else:
        raise Invalid("Choose what to do with this request.")

    return answers.go_to(request, actor, approval, done, draft=draft)
