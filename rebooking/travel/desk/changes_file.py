from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest

from approvals import spreadsheets
from approvals.actors import Actor
from approvals.desk.views.base import staff_page
from approvals.errors import Invalid
from rebooking.travel import changes


@staff_page
def download_changes(request: HttpRequest, actor: Actor) -> Any:
    try:
        rows = changes.rows(request.GET.get("since", "").strip(), actor)
    except Invalid as error:
        raise BadRequest(error) from None
    return spreadsheets.download(request, "changes.csv", changes.COLUMNS, rows)
