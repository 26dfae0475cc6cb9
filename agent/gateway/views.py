"""The tools whose servers have changed them, and a supervisor's accepting each change."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agent.gateway import changes
from agent.mcp import declarations
from approvals.actors import Actor
from approvals.desk.views.base import show, staff_page, written
from approvals.errors import Refusal
from approvals.validation import storable


@staff_page
def changed_tools(request: HttpRequest, actor: Actor) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        agent, tool, version = (storable(written(request, f)) for f in ("agent", "tool", "version"))
        try:
            changes.accept(agent, tool, version, actor=actor)
        except Refusal as caught:
            refusal = caught
        else:
            done = f"Accepted the change to {tool}. Requests that wait still need their decision."
            messages.success(request, done)
            return redirect("changed-tools")
    waiting = changes.waiting(declarations.current().gateways)
    context: dict[str, object] = {"panels": [{"change": change} for change in waiting]}
    return show(request, actor, "gateway/changes.html", context, refusal)
