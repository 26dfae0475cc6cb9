import json
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from django.db import transaction
from django.db.models import Max
from django.http import Http404, HttpResponse
from ninja import Header, Router
from ninja.decorators import decorate_view

from agent import cancelling, conversations, runs
from agent.api.responses import inputs, outputs
from agent.api.responses.inputs import Answer, Metadata, NewResponse
from agent.models import Conversation, Message, Run, Speaker, State, ToolCall
from approvals import decisions
from approvals.actors import DECIDERS, Actor
from approvals.api.base import Request
from approvals.api.long_poll import LONGEST_SECONDS
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Approval, Role
from approvals.validation import storable

# Long enough for a call that was just approved on the desk to show as made.
FETCH_SECONDS = 5
# How far back a retry's first try is looked for.
RECENT_MESSAGES = 10_000

router = Router(tags=["responses"])


def _with_openai_errors(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """A problem also gets the `error` member that OpenAI's clients read."""

    @wraps(view)
    def translated(*args: Any, **kwargs: Any) -> HttpResponse:
        answer = view(*args, **kwargs)
        if answer.get("Content-Type") == "application/problem+json":
            problem = json.loads(answer.content)
            named = re.match(r"(?!body:)([\w.]+): ", problem["detail"])
            kind = "invalid_request_error" if answer.status_code < 500 else "server_error"
            error = {"message": problem["detail"], "type": kind, "param": named and named[1]}
            answer.content = json.dumps({**problem, "error": {**error, "code": None}})
            if answer.status_code == 409:  # They take it for a lock's timeout.
                answer["X-Should-Retry"] = "false"
        return answer

    return translated


@router.post("/v1/responses", response=dict[str, Any])
@decorate_view(_with_openai_errors)
def create_response(
    request: Request,
    body: NewResponse,
    key: Annotated[str, Header(alias="Idempotency-Key")] = "",
) -> outputs.Item:
    """A client's message, or a reviewer's answers. It waits a minute for the run to park or end."""
    if fault := inputs.unsupported(body.model_extra or {}):
        raise Invalid(fault)
    answered = None
    if body.answers:
        answered = _decide(request.auth, body)
        run_id = answered.run_id
    else:
        run_id = _send(request, body, key).pk
    assert run_id
    seconds = 0 if body.background else LONGEST_SECONDS

    def response(run: Run | None) -> outputs.Item:
        items = outputs.response(run or Run.objects.get(pk=run_id), answered, request.auth)
        return {**items, "previous_response_id": body.previous_response_id}

    return runs.AT_REST.answer(run_id, seconds, response)


@router.get("/v1/responses/{id}", response=dict[str, Any])
@decorate_view(_with_openai_errors)
def get_response(request: Request, id: str) -> outputs.Item:
    """The response as its run now stands, whoever has decided meanwhile."""
    if fault := inputs.unsupported({n: v for n, v in request.GET.items() if v != "false"}):
        raise Invalid(fault)
    run, answered = _find(id, request.auth)
    seconds = FETCH_SECONDS if run.state == State.RUNNING else 0
    return runs.AT_REST.answer(
        run.pk, seconds, lambda now: outputs.response(now or run, answered, request.auth)
    )


@router.post("/v1/responses/{id}/cancel", response=dict[str, Any])
@decorate_view(_with_openai_errors)
def cancel_response(request: Request, id: str) -> outputs.Item:
    """For the client that started it. The run ends, and what it has not started is withdrawn."""
    request.auth.require(Role.CLIENT)
    run, answered = _find(id, request.auth)
    return outputs.response(cancelling.cancel(run.pk, actor=request.auth), answered, request.auth)


def _find(response_id: str, actor: Actor) -> tuple[Run, Approval | None]:
    missing = Http404("There is no such response, or it is not for this token.")
    ids = re.fullmatch(r"resp_([0-9a-f]{32})([0-9a-f]{32})?", response_id)
    visible = conversations.visible_runs(actor).select_related("conversation")
    if not ids or not (run := visible.filter(pk=ids[1]).first()):
        raise missing
    answered = Approval.objects.filter(run_id=run.pk, pk=ids[2]).first() if ids[2] else None
    if ids[2] and not answered:
        raise missing
    return run, answered


def _continued(body: NewResponse, actor: Actor) -> Conversation | None:
    """That of the previous response, or else of the items that were sent back."""
    if body.previous_response_id is not None:
        previous_id = body.previous_response_id
    elif body.last_item:
        previous_id = f"resp_{_run_of(*body.last_item)}"
    else:
        return None
    conversation = _find(previous_id, actor)[0].conversation
    conversations.check_agent(conversation, body.model)
    conversations.check_person(conversation, (body.metadata or Metadata()).on_behalf_of)
    return conversation


def _run_of(kind: str, row: str) -> str:
    """The id in hex of an item's run, or nothing."""
    if kind == "msg":
        return row
    if kind == "mcp":
        run_id = ToolCall.objects.filter(pk=row).values_list("message__run", flat=True).first()
    else:
        run_id = Approval.objects.filter(pk=row).values_list("run_id", flat=True).first()
    return run_id.hex if run_id else ""


def _send(request: Request, body: NewResponse, key: str) -> Run:
    request.auth.require(Role.CLIENT)
    about = body.metadata or Metadata()
    if not (conversation := _continued(body, request.auth)):
        if not body.model:
            raise Invalid("model: name the agent.")
        conversation = conversations.new(body.model, request.auth, about.on_behalf_of)
    subject = conversations.subject_for(conversation, about.subject)
    if request.headers.get("X-Stainless-Retry-Count", "0") != "0" and not key:
        _check_is_first(conversation, subject, body.words)
    return conversations.send(conversation, body.words, request.auth, subject=subject, key=key)


def _check_is_first(conversation: Conversation, subject: str, words: str) -> None:
    """OpenAI's SDKs retry a lost answer unasked and with no key, which could spend twice."""
    newest = Message.objects.aggregate(newest=Max("pk"))["newest"] or 0
    twins = Message.objects.filter(
        pk__gt=newest - RECENT_MESSAGES,
        speaker=Speaker.TRAVELLER,
        text=storable(words),
        conversation__client=conversation.client_id,
        conversation__agent=conversation.agent,
    )
    if not conversation._state.adding:
        twins = twins.filter(conversation=conversation)
    elif subject:
        twins = twins.filter(conversation__subject=subject)
    if twin := twins.last():
        raise Conflict(
            f"This is a retry, and its first try may be the run {twin.run_id}. "
            "Send an Idempotency-Key header to make retries safe."
        )


@transaction.atomic
def _decide(actor: Actor, body: NewResponse) -> Approval:
    """All of the answers count, or none does. Returns the earliest request among them."""
    if not actor.has(*DECIDERS):
        raise Forbidden("Only a reviewer's token can answer an approval request.")
    if not (conversation := _continued(body, actor)):
        raise Invalid("previous_response_id: an approval response needs it, or its request first.")
    theirs = conversation.runs.values("pk")
    asked = {outputs.request_id(one): one for one in Approval.objects.filter(run_id__in=theirs)}
    decided = [_apply(answer, asked, actor) for answer in body.answers]
    return min(decided, key=lambda approval: approval.requested_at)


def _apply(answer: Answer, asked: dict[str, Approval], actor: Actor) -> Approval:
    if not (approval := asked.get(answer.approval_request_id)):
        raise Invalid("approval_request_id: this conversation has no such request.")
    decide = decisions.approve if answer.approve else decisions.reject
    return decide(approval.pk, actor=actor, note=answer.reason or "")
