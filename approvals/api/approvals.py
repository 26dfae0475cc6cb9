from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from ninja import Query, Router, Status
from pydantic import Field, StrictBool

from approvals import allowances, decisions, presenters
from approvals.actors import DECIDERS
from approvals.api.base import In, Out, Plain, Request, row_id
from approvals.api.shapes import ApprovalOut, RunOut, shown
from approvals.errors import Invalid
from approvals.models import Approval, Kind, Outcome, Role

PAGE = 50

router = Router(tags=["approvals"], by_alias=True)


class Noted(In):
    note: str | None = None


NO_NOTE = Noted()


class Decision(Noted):
    approved: StrictBool
    final: Annotated[
        StrictBool | None,
        Field(description="True if you mean to decide it, false for the first of two approvals."),
    ] = None


class Edit(Noted):
    arguments: Plain


class Settlement(Noted):
    happened: StrictBool


class Decided(Out):
    approval_id: UUID
    run_id: UUID | None
    approved: bool
    outcome: str
    run_failed: bool
    run: Annotated[RunOut | None, Field(exclude_if=lambda run: run is None)] = None


class Detailed(ApprovalOut):
    facts: dict[str, Any]
    evidence: dict[str, Any]
    note: str


class Filters(In):
    outcome: Outcome | Literal["all"] = Outcome.PENDING
    kind: Kind | None = None
    run_id: UUID | None = None
    conversation_id: UUID | None = None
    after: Annotated[UUID | None, Field(description="Set by the `Link` header.")] = None


class Runs:
    """What these calls ask about runs. An app that runs agents puts its own in `runs`."""

    def ids_in(self, conversation_id: UUID) -> Iterable[UUID]:
        return ()

    def wait(
        self, run_id: UUID, request: Request, answer: Callable[[RunOut | None], Decided]
    ) -> Decided:
        """`answer(run)` once it parks or ends, or `answer(None)` when the time is up."""
        return answer(None)


runs = Runs()


@router.get("/approvals", response=list[ApprovalOut])
def list_approvals(
    request: Request, response: HttpResponse, filters: Query[Filters]
) -> list[ApprovalOut]:
    """Soonest deadline first."""
    found = request.auth.visible()
    if filters.outcome != "all":
        found = found.filter(outcome=filters.outcome)
    if filters.kind:
        found = found.filter(kind=filters.kind)
    if filters.run_id:
        found = found.filter(run_id=filters.run_id)
    if filters.conversation_id:
        found = found.filter(run_id__in=runs.ids_in(filters.conversation_id))

    # What the gate allowed by itself has no deadline.
    is_pending = filters.outcome == Outcome.PENDING
    deadline = F("expires_at") if is_pending else Coalesce("expires_at", "requested_at")
    ordered = found.annotate(deadline=deadline).order_by("deadline", "pk")
    if filters.after:
        if not (last := request.auth.visible().filter(pk=filters.after).first()):
            raise Invalid("after: there is no such approval.")
        mark = last.expires_at or last.requested_at
        ordered = ordered.filter(Q(deadline__gt=mark) | Q(deadline=mark, pk__gt=last.pk))
    page = list(ordered[: PAGE + 1])
    if len(page) > PAGE:
        query = request.GET.copy()
        query["after"] = str(page[PAGE - 1].pk)
        response["Link"] = f'<{request.build_absolute_uri("?" + query.urlencode())}>; rel="next"'
    return [shown(approval) for approval in page[:PAGE]]


@router.get("/approvals/{approvalId}", response=Detailed)
def get_approval(request: Request, approvalId: str) -> Detailed:
    approval = request.auth.visible().get(pk=row_id(approvalId, Approval.DoesNotExist))
    more = {name: getattr(approval, name) for name in ("facts", "evidence", "note")}
    return Detailed(**dict(shown(approval)), **more)


@router.post("/approvals/{approvalId}", response=Decided)
def decide(request: Request, approvalId: str, body: Decision) -> Decided:
    """The first answer wins. Where two must approve, the first gets the outcome `pending`.

    To answer a `question`, approve it with the answer as the `note`.

    With `Prefer: wait=SECONDS`, the answer also has the `run`, if it parks or ends in that time.
    """
    answer = partial(decisions.approve, final=body.final) if body.approved else decisions.reject
    approval = answer(_to_decide(request, approvalId), actor=request.auth, note=body.note or "")

    def decided(run: RunOut | None) -> Decided:
        return Decided(
            approval_id=approval.pk,
            run_id=approval.run_id,
            approved=body.approved,
            outcome=approval.outcome,
            # A run that fails withdraws its requests, so at the moment of a decision it has not.
            run_failed=bool(run and run.state == "failed"),
            run=run,
        )

    return runs.wait(approval.run_id, request, decided) if approval.run_id else decided(None)


@router.post("/approvals/{approvalId}/edit", response={201: ApprovalOut})
def edit(request: Request, approvalId: str, body: Edit) -> Status[ApprovalOut]:
    """Closes the request as `modified`. The new one needs its own decision."""
    approval_id = _to_decide(request, approvalId)
    approval = Approval.objects.get(pk=approval_id)
    request.auth.check_may_decide(approval)
    presenter = presenters.of(approval.agent)
    new = presenter.edit(approval, body.arguments, request.auth, body.note or "")
    return Status(201, shown(new))


@router.post("/approvals/{approvalId}/extend", response=ApprovalOut)
def extend(request: Request, approvalId: str, body: Noted = NO_NOTE) -> ApprovalOut:
    approval_id = _to_decide(request, approvalId)
    return shown(decisions.extend(approval_id, actor=request.auth, note=body.note or ""))


@router.post("/approvals/{approvalId}/settle", response=ApprovalOut)
def settle(request: Request, approvalId: str, body: Settlement) -> ApprovalOut:
    """Say what became of a call whose `use` is `unknown`."""
    approval_id, note = _to_decide(request, approvalId), body.note or ""
    return shown(
        allowances.settle(approval_id, happened=body.happened, actor=request.auth, note=note)
    )


@router.post("/approvals/{approvalId}/withdraw", response=ApprovalOut)
def withdraw(request: Request, approvalId: str) -> ApprovalOut:
    """For the client that started the run, on behalf of the person that it serves."""
    request.auth.require(Role.CLIENT)
    own = Approval.objects.filter(request.auth.reached(), requested_by=request.auth.user_id)
    return shown(
        decisions.withdraw(
            own.get(pk=row_id(approvalId, Approval.DoesNotExist)).pk, actor=request.auth
        )
    )


def _to_decide(request: Request, text: str) -> UUID:
    request.auth.require(*DECIDERS)
    return row_id(text, Approval.DoesNotExist)
