from uuid import UUID, uuid4

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals import allowances, audit, presenters
from approvals.actors import DECIDERS, Actor
from approvals.desk import cases, history, news, notes
from approvals.desk.cards import Card
from approvals.desk.views.base import cleaned, show, staff_page, written
from approvals.errors import Invalid, Refusal
from approvals.models import AuditEntry, Budget, Case


class Words(forms.Form):
    text = forms.CharField(label="Message", max_length=presenters.MESSAGE_LENGTH)
    key = forms.CharField(required=False, max_length=64)


class Step(forms.Form):
    do = forms.CharField(label="Action")
    holder = forms.IntegerField(required=False)
    approval = forms.UUIDField(required=False)


@staff_page
def page(request: HttpRequest, actor: Actor, case_id: UUID) -> HttpResponse:
    mine = cases.visible(actor).select_related("claimed_by", "closed_by")
    case, refusal = mine.get(pk=case_id), None
    presenter = presenters.of(case.agent)
    if request.method == "POST":
        try:
            return _act(request, actor, case)
        except Refusal as caught:
            case, refusal = mine.get(pk=case_id), caught

    version = news.version_of(case)  # Read first, so that it never covers more than the page shows.
    try:
        shown = presenter.case_page(case, request.GET)
    except Invalid as caught:
        shown, refusal = presenter.case_page(case, {}), refusal or caught
    own = cases.visible_causes(actor).filter(case=case)
    causes = list(own.select_related("approval__decided_by"))
    entries = _entries(actor, case)
    context = {
        **history.shown_to(actor, case, presenter.case_transcript(case), entries),
        "notes": notes.among(entries),
        "jotting": written(request, "jotting"),
        "case": case,
        "version": version,
        "is_shared": case.causes.count() > len(causes),
        "causes": [(cause, cause.approval and Card(cause.approval)) for cause in causes],
        "is_frozen": Budget.objects.filter(
            agent=case.agent, subject=case.subject, frozen=True
        ).exists(),
        "shown": shown,
        "asker": presenter.asker,
        "key": uuid4(),
        "message_length": presenters.MESSAGE_LENGTH,
        "note": written(request),
        "text": written(request, "text"),
    }
    return show(request, actor, "approvals/desk/case.html", context, refusal)


def _entries(actor: Actor, case: Case) -> QuerySet[AuditEntry]:
    """Without the notes on cases that the actor may not read."""
    if not case.subject:
        named = Q(data__contains=str(case.pk))
        return AuditEntry.objects.filter(named, subject="", at__gte=case.opened_at)
    entries = audit.about([case.subject], case.agent)
    if actor.has_every_queue:
        return entries
    own = cases.visible(actor).filter(agent=case.agent, subject=case.subject)
    readable = Q(approval_id__isnull=False) | Q(user=actor.user_id)
    for case_id in own.values_list("pk", flat=True):
        readable |= Q(data__contains=str(case_id))
    return entries.filter(readable)


def _act(request: HttpRequest, actor: Actor, case: Case) -> HttpResponse:
    actor.require(*DECIDERS)
    step, note = cleaned(Step(request.POST)), written(request)
    version, presenter = request.POST.get("version"), presenters.of(case.agent)
    match step["do"]:
        case "claim":
            cases.claim(case.pk, actor=actor, holder_id=step["holder"])
        case "release":
            cases.release(case.pk, actor=actor)
        case "write":
            words = Words({"text": written(request, "text"), "key": written(request, "key")})
            presenter.write(case, actor=actor, version=version, **cleaned(words))
            sent = f"Sent to the {presenter.asker}."
            messages.success(request, sent, extra_tags=f"text-{case.pk}")
        case "note":
            notes.add(
                case.pk, written(request, "jotting"), actor=actor, key=written(request, "key")
            )
            messages.success(request, "Your note is added.", extra_tags=f"jotting-{case.pk}")
        case "happened" | "did_not_happen" as finding if step["approval"]:
            allowances.settle(step["approval"], happened=finding == "happened", actor=actor)
        case "read" | "hand_back" as how:
            cases.mark_read(case.pk, actor=actor, version=version, hands_back=how == "hand_back")
        case "lift":
            cases.lift(case.pk, actor=actor, note=note, version=version)
        case "close":
            cases.close(case.pk, actor=actor, note=note, version=version)
            messages.success(request, "The case is closed.", extra_tags=str(case.pk))
            return redirect("desk:cases")
        case _:
            raise Invalid("Choose what to do with this case.")
    return redirect("desk:case", case.pk)
