"""The operator's systems push rows here, and the importers read them as they read a file."""

from collections.abc import Callable
from typing import Any, Literal

from ninja import Query, Router, Schema
from pydantic import Field
from pydantic.alias_generators import to_camel

from approvals.api.base import Out, Request
from approvals.errors import Invalid
from approvals.models import Role
from rebooking.imports import loading, pushes
from rebooking.imports.kinds import KINDS, Kind
from rebooking.travel import AGENT

router = Router(tags=["feed"], by_alias=True)


class Options(Schema):
    as_of: str = Field("", alias="asOf", description="The rows count our sales up to this time.")
    date_order: Literal["", "day-first", "month-first"] = Field("", alias="dateOrder")
    dry_run: bool = Field(False, alias="dryRun")


class Imported(Out):
    added: int
    updated: int
    notes: list[str]


def _view(kind: type[Kind]) -> Callable[..., Imported]:
    def put(request: Request, options: Query[Options]) -> Imported:
        """Adds or updates by id, all rows or none. Records that it leaves out stay."""
        request.auth.require(Role.FEED)
        request.auth.require_agent(AGENT)
        # `request.body` would apply the far smaller limit of other calls.
        if len(content := request.read(pushes.MAX_BYTES + 1)) > pushes.MAX_BYTES:
            raise Invalid(f"The request is too long: {pushes.MAX_BYTES} bytes at most.")
        chosen = loading.Options(options.as_of, date_order=options.date_order, is_json=True)
        report = loading.load(
            kind.name, content, chosen, actor=request.auth, dry_run=options.dry_run
        )
        return Imported(added=report.added, updated=report.updated, notes=report.notes)

    return put


def _body(kind: type[Kind]) -> dict[str, Any]:
    """For the OpenAPI document."""
    row = {
        "type": "object",
        "properties": {to_camel(name): {} for name in kind.required + kind.optional},
        "required": [to_camel(n) for n in kind.required if n not in ("given_name", "email")],
    }
    schema = {"type": "array", "maxItems": pushes.MAX_ROWS, "items": row}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


for name, kind in KINDS.items():
    router.put(
        f"/{name}",
        response=Imported,
        operation_id=f"put_{name}",
        summary=f"Push {name}",
        url_name=f"put_{name}",
        openapi_extra=_body(kind),
    )(_view(kind))
