"""The queue's rows. Open desks redraw all the time, and most rows have not changed."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from django.template.loader import render_to_string
from django.utils.text import Truncator

from approvals.desk.cards import Card, State
from approvals.models import Outcome
from approvals.presenters import Label, RequestWarning


class Row(NamedTuple):
    """All that its template is given, so equal rows can share their markup."""

    id: str
    may_tick: bool
    label: Label
    icon: str
    headline: str
    detail: str
    warnings: str
    reason: str
    ending: State | None
    decided_by: str
    viewers: tuple[str, ...]
    price: tuple[Decimal | None, str] | None
    deadline: datetime | None
    decided_at: datetime | None


def draw(card: Card, warnings: Sequence[RequestWarning], *, decides: bool) -> str:
    approval, label = card.approval, card.label
    unreviewed = "Without review" if approval.outcome == Outcome.AUTO else ""
    return _markup(
        Row(
            id=str(approval.pk),
            may_tick=decides and card.is_open,
            label=label,
            icon=card.action.icon,
            headline=label.place or card.action.noun,
            detail=card.title if label.place else label.what or Truncator(card.gist.text).chars(60),
            warnings=" ".join(warning.words for warning in warnings),
            reason=approval.reason,
            ending=None if card.is_open else card.state,
            decided_by=str(approval.decided_by) if approval.decided_by_id else unreviewed,
            viewers=tuple(card.viewers),
            price=(approval.amount, approval.currency) if card.has_price else None,
            deadline=approval.expires_at if approval.is_pending else None,
            decided_at=approval.decided_at,
        )
    )


@lru_cache(500)
def _markup(row: Row) -> str:
    return render_to_string("approvals/desk/row.html", row._asdict())
