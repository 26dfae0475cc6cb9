from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from approvals import decisions
from approvals.actors import Actor
from approvals.errors import Refusal
from approvals.models import Kind, Outcome
from rebooking.desk.access import staff_page


@staff_page
def queue(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        decide = decisions.approve if request.POST.get("do") == "approve" else decisions.reject
        try:
            decide(actor.visible().get(pk=request.POST["id"]).pk, actor=actor)
        except Refusal as refusal:
            messages.error(request, str(refusal))
        return redirect("desk:queue")
    waiting = actor.visible().filter(outcome=Outcome.PENDING, kind=Kind.REVIEW)
    return render(request, "desk/queue.html", {"waiting": waiting.order_by("expires_at")[:50]})
