"""The gate, for agents that run elsewhere."""

from typing import Annotated, Self
from uuid import UUID

from django.http import HttpResponse
from ninja import Header, Router, Status
from pydantic import Field, model_validator

from approvals import decisions, programs
from approvals.api.base import In, Plain, Request, Text, patience, row_id
from approvals.api.problems import problem
from approvals.api.shapes import ApprovalOut, shown
from approvals.models import Approval
from approvals.money import Amount, Currency
from approvals.quotes import Moment, Person, Quote

router = Router(tags=["gate"], by_alias=True)


Name = Annotated[Text, Field(min_length=1, max_length=200)]


class QuoteIn(In):
    """From the program's own records, and never from a model's words."""

    amount: Amount | None = None
    currency: Currency | None = None
    facts: Plain = {}
    evidence: Plain = {}
    replaces: Annotated[list[Name], Field(max_length=100)] = []
    latest: Moment | None = None
    offer_id: Annotated[Text, Field(max_length=200)] = ""
    concern: Annotated[Text, Field(max_length=decisions.NOTE_LENGTH)] = ""

    @model_validator(mode="after")
    def has_currency(self) -> Self:
        if self.amount is not None and not self.currency:
            raise ValueError("an amount needs its currency")
        return self


class Call(In):
    tool: Name
    arguments: Plain
    subject: Name
    quote: QuoteIn = QuoteIn()
    on_behalf_of: Person | None = None


class Result(In):
    status: programs.Report
    result: Text = ""


class GateRequest(ApprovalOut):
    request_id: UUID
    note: str
    result: str


@router.post("/gate/requests", response={201: GateRequest})
def ask(
    request: Request,
    response: HttpResponse,
    body: Call,
    key: Annotated[str, Header(alias="Idempotency-Key")] = "",
) -> Status[GateRequest]:
    """The `outcome` is `auto` or `pending`. With `Prefer: wait=SECONDS`, it waits for a person.

    A call that the policy denies gets 409.
    """
    quote, person = _quote(request, body), body.on_behalf_of or ""
    approval = programs.ask(
        body.tool, body.arguments, quote, actor=request.auth, key=key, on_behalf_of=person
    )
    response["Location"] = f"/gate/requests/{approval.call_id}"
    return Status(201, _answered(request, approval))


@router.get("/gate/requests/{requestId}", response=GateRequest)
def get_request(request: Request, requestId: str) -> GateRequest:
    """With `Prefer: wait=SECONDS`, it waits that long for a pending request to be answered."""
    return _answered(request, programs.find(_id(requestId), actor=request.auth))


@router.post("/gate/requests/{requestId}/claim", response=GateRequest)
def claim(request: Request, requestId: str, body: Call) -> GateRequest | HttpResponse:
    """Send the same call with a fresh quote. Only a 200, given once, allows making it.

    A 409 with `Retry-After` means that it is pending: wait for the answer, and claim again.
    """
    call_id, fresh = _id(requestId), _quote(request, body)
    approval = programs.claim(call_id, body.tool, body.arguments, fresh, actor=request.auth)
    if approval.is_pending:
        return problem(409, f"It waits for a reviewer. {approval.reason}", {"Retry-After": "0"})
    return _shown(approval)


@router.post("/gate/requests/{requestId}/result", response=GateRequest)
def report(request: Request, requestId: str, body: Result) -> GateRequest:
    """`failed` means that it certainly had no effect. When in doubt, say `unknown`."""
    return _shown(programs.report(_id(requestId), body.status, body.result, actor=request.auth))


def _id(text: str) -> UUID:
    return row_id(text, Approval.DoesNotExist)


def _quote(request: Request, body: Call) -> Quote:
    currency = body.quote.currency or programs.currency_of(body.tool, request.auth)
    return Quote(**{**dict(body.quote), "subject": body.subject, "currency": currency})


def _answered(request: Request, approval: Approval) -> GateRequest:
    if not (approval.is_pending and (seconds := patience(request))):
        return _shown(approval)
    return programs.ANSWERED.answer(
        approval.pk, seconds, lambda _: _shown(programs.find(approval.call_id, actor=request.auth))
    )


def _shown(approval: Approval) -> GateRequest:
    more = {"request_id": approval.call_id, "note": approval.note, "result": approval.result}
    return GateRequest(**dict(shown(approval)), **more)
