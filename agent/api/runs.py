from collections.abc import Callable, Iterable
from typing import Annotated, Any
from uuid import UUID

from django.http import HttpResponse
from ninja import Header, Router, Status
from pydantic import Field, create_model
from pydantic.alias_generators import to_camel

from agent import conversations, runs
from agent.api.shapes import run_shown
from agent.models import Conversation, Run, State
from approvals.api import approvals
from approvals.api.approvals import Decided
from approvals.api.base import In, Request, Text, patience, row_id
from approvals.api.shapes import Accepted, RunOut
from approvals.conf import settings
from approvals.errors import Invalid
from approvals.models import Role
from approvals.quotes import Person

router = Router(tags=["runs"], by_alias=True)


_SUBJECT_FIELDS: dict[str, Any] = dict.fromkeys(
    settings.SUBJECT_FIELDS.values(), (Text | None, None)
)
_WithSubjectFields: Any = create_model("WithSubjectFields", __base__=In, **_SUBJECT_FIELDS)


class NewRun(_WithSubjectFields):
    message: str
    agent: str | None = None
    subject: Annotated[Text, Field(max_length=200)] | None = None
    conversation_id: str | None = None
    on_behalf_of: Person | None = None


@router.post("/runs", response={202: RunOut | Accepted})
def start_run(
    request: Request,
    response: HttpResponse,
    body: NewRun,
    key: Annotated[str, Header(alias="Idempotency-Key")] = "",
) -> Status[Accepted]:
    """A message to a conversation with an unfinished run joins that run.

    With `Prefer: wait=SECONDS`, the answer is the whole run, if it parks or ends in that time.
    """
    request.auth.require(Role.CLIENT)
    conversation = _conversation(request, body)
    subject = conversations.subject_for(conversation, _subject(body, conversation.agent))
    run = conversations.send(conversation, body.message, request.auth, subject=subject, key=key)
    response["Location"] = f"/runs/{run.pk}"
    accepted = Accepted(run_id=run.pk, state=run.state, conversation_id=run.conversation_id)

    def answer(rested: Run | None) -> Accepted:
        return run_shown(rested, request.auth) if rested else accepted

    return Status(202, runs.AT_REST.answer(run.pk, patience(request), answer))


@router.get("/runs/{runId}", response=RunOut)
def get_run(request: Request, runId: str) -> RunOut:
    """With `Prefer: wait=SECONDS`, it waits that long for a running run to park or end."""
    run = conversations.visible_runs(request.auth).get(pk=row_id(runId, Run.DoesNotExist))
    seconds = patience(request) if run.state == State.RUNNING else 0
    return runs.AT_REST.answer(run.pk, seconds, lambda now: run_shown(now or run, request.auth))


class _Runs(approvals.Runs):
    def ids_in(self, conversation_id: UUID) -> Iterable[UUID]:
        return Run.objects.filter(conversation=conversation_id).values_list("pk", flat=True)

    def wait(
        self, run_id: UUID, request: Request, answer: Callable[[RunOut | None], Decided]
    ) -> Decided:
        return runs.AT_REST.answer(
            run_id,
            patience(request),
            lambda run: answer(run_shown(run, request.auth) if run else None),
        )


approvals.runs = _Runs()


def _subject(body: NewRun, agent: str) -> str:
    for owner, name in settings.SUBJECT_FIELDS.items():
        if given := getattr(body, name):
            if body.subject or agent != owner:
                words = f"it is the {owner} agent's word for subject. Give only that."
                raise Invalid(f"{to_camel(name)}: {words}")
            return str(given)
    return body.subject or ""


def _conversation(request: Request, body: NewRun) -> Conversation:
    if body.conversation_id is None:
        return conversations.new(body.agent, request.auth, body.on_behalf_of or "")
    own = conversations.own(request.auth)
    conversation = own.get(pk=row_id(body.conversation_id, Conversation.DoesNotExist))
    conversations.check_agent(conversation, body.agent)
    conversations.check_person(conversation, body.on_behalf_of)
    return conversation
