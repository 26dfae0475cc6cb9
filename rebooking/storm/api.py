from decimal import Decimal
from typing import Annotated
from uuid import UUID

from django.http import HttpResponse
from ninja import Router, Status
from pydantic import Field, StrictInt

from approvals.api.base import In, Number, Out, Request, Text, row_id
from rebooking.storm import plans
from rebooking.storm.models import Line, Plan

router = Router(tags=["plans"], by_alias=True)


class NewPlan(In):
    mode: Plan.Mode
    flight_ids: Annotated[
        list[Text] | None, Field(description="Without it, everyone who is stranded.")
    ] = None
    hold_seconds: Annotated[StrictInt, Field(description="How long an offer keeps its seats.")] = (
        plans.HOLD_SECONDS
    )


class PlanOut(Out):
    plan_id: UUID
    mode: str
    state: str
    progress: Annotated[float, Field(description="From 0 to 1, of solving and then of running.")]
    approval_id: UUID | None
    amount: Number | None
    currency: str
    spent: Number
    placed: Annotated[int, Field(description="Passengers.")]
    unplaced: Annotated[int, Field(description="Passengers who were left out or set aside.")]
    set_aside: int
    gap: Annotated[float | None, Field(description="From the solver's bound: 0.01 is 1%.")]


@router.post("/plans", response={202: PlanOut})
def start_plan(request: Request, response: HttpResponse, body: NewPlan) -> Status[PlanOut]:
    """Follow `Location` until the state is `pending`, then decide its `approvalId`."""
    plan = plans.start(
        body.mode, body.flight_ids, actor=request.auth, hold_seconds=body.hold_seconds
    )
    response["Location"] = f"/plans/{plan.pk}"
    return Status(202, _shown(plan))


@router.get("/plans/{planId}", response=PlanOut)
def get_plan(request: Request, planId: str) -> PlanOut:
    return _shown(plans.visible(request.auth).get(pk=row_id(planId, Plan.DoesNotExist)))


def _shown(plan: Plan) -> PlanOut:
    tally = plans.tally(plan)
    return PlanOut(
        plan_id=plan.pk,
        mode=plan.mode,
        state=plan.current_state,
        progress=plan.progress,
        approval_id=plan.approval_id,
        amount=plan.amount,
        currency=plan.currency,
        spent=tally.spent.quantize(Decimal("0.001")),  # SQLite adds in floating point.
        placed=tally.placed,
        unplaced=tally.unplaced,
        set_aside=tally.passengers[Line.State.SET_ASIDE],
        gap=plan.gap,
    )
