"""The reading as a model fills it in. Small models read wishes better than they compare rows."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from agent.llm.prompts import Tool
from rebooking.assistant import topics, wishes
from rebooking.assistant.orders import FLIGHT, HOTEL
from rebooking.assistant.reading import Reading
from rebooking.travel import search, stays

WISHES = ("order", "day", "not_before", "not_after", "arrive_by", "avoid", "direct_only")
TOOL = Tool(
    "report_request",
    "Say what the traveller's last message is about. The system answers it, or picks the offer.",
    {
        "type": "object",
        "properties": {
            "topics": {
                "type": "array",
                "items": {"type": "string", "enum": list(topics.current())},
            },
            "book": {"type": "boolean", "description": "They told you to book it now"},
            "order": {"type": "string", "enum": ["earliest", "cheapest"]},
            "day": {"type": "string", "description": "YYYY-MM-DD"},
            "not_before": {"type": "string", "description": "Leave after HH:MM"},
            "not_after": {"type": "string", "description": "Leave before HH:MM"},
            "arrive_by": {"type": "string", "description": "YYYY-MM-DDTHH:MM"},
            "avoid": {"type": "array", "items": {"type": "string"}, "description": "Cities"},
            "direct_only": {"type": "boolean"},
            "nights": {"type": "integer"},
        },
        "required": ["topics"],
    },
)


def combined(ours: Reading, given: dict[str, Any]) -> Reading:
    """The model's reading, except where the built-in reader is sure. It never orders a refund."""
    named = given.get("topics") if isinstance(given.get("topics"), list) else None
    theirs = [name for name in named or [] if isinstance(name, str) and name in topics.current()]
    if ours.ordered or not theirs:
        return ours
    wished, is_whole = _wishes(given)
    wants = {tool for tool, topic in ((FLIGHT, "flight"), (HOTEL, "hotel")) if topic in theirs}
    is_barred = ours.is_question or ours.holds_back or ours.is_only("farewell") or not is_whole
    is_order = given.get("book") is True and not is_barred
    stay, nights = ours.stay, given.get("nights")
    if stay == stays.USUAL and type(nights) is int and nights > 0:
        stay = stays.Wishes(nights=nights)
    best = ours.best or (wished.order if given.get("order") else "")
    return replace(
        ours,
        topics=tuple(dict.fromkeys([*theirs, *(t for t in ours.topics if t in ours.clear_topics)]))[
            :3
        ],
        clear_topics=ours.clear_topics | set(theirs),
        wants=ours.wants | wants,
        ordered=wants - ours.declined if is_order else set(),
        unread=[],
        wishes=replace(
            wishes.merged(wished, ours.wishes),
            order="cheapest" if best == "cheapest" else "earliest",
        ),
        best=best,
        chooses=ours.chooses or bool(best) or (is_order and wished != search.Wishes()),
        stay=stay,
    )


def _wishes(given: dict[str, Any]) -> tuple[search.Wishes, bool]:
    """And whether they were all valid. Times are by the airport's clock, whatever zone is given."""
    with suppress(ValueError):
        read = wishes.ADAPTER.validate_python(
            {name: given[name] for name in WISHES if given.get(name)}
        )
        times = {name: getattr(read, name) for name in ("not_before", "not_after", "arrive_by")}
        return replace(
            read, **{name: at.replace(tzinfo=None) for name, at in times.items() if at}
        ), True
    return search.Wishes(), False
