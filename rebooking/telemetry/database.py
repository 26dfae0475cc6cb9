"""Spans for SQL statements: lookups in the operator's records, and any that is slow or fails.

Bookkeeping and locks are most of a run's statements. A span for each would bury the story.
"""

import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from opentelemetry import trace

RECORDS = "travel_"
SLOW_NANOSECONDS = 100_000_000
TEXT_LENGTH = 2000
TABLE = re.compile(r'\b(?:FROM|INTO|UPDATE) "(\w+)"')
LITERAL = re.compile(r"'(?:[^']|'')*'")

tracer = trace.get_tracer("rebooking.database")


def watch(connection: BaseDatabaseWrapper, **_: object) -> None:
    if _traced not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _traced)


def _traced(
    execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]
) -> Any:
    started, failure = time.time_ns(), None
    try:
        return execute(sql, params, many, context)
    except Exception as error:
        failure = type(error).__qualname__
        raise
    finally:
        is_lookup = not context["connection"].in_atomic_block and RECORDS in sql
        if failure or is_lookup or time.time_ns() - started > SLOW_NANOSECONDS:
            _record(context["connection"].vendor, sql, started, failure)


def _record(vendor: str, sql: str, started: int, failure: str | None) -> None:
    if not trace.get_current_span().is_recording():
        return
    ended = time.time_ns()
    attributes = _describe(vendor, sql)
    span = tracer.start_span(
        attributes["db.operation.name"],
        kind=trace.SpanKind.CLIENT,
        attributes=attributes,
        start_time=started,
    )
    if failure:
        span.set_attribute("error.type", failure)
        span.set_status(trace.StatusCode.ERROR)
    span.end(ended)


@lru_cache(maxsize=256)
def _describe(vendor: str, sql: str) -> dict[str, str]:
    """Values travel apart from the statement, and are never looked at."""
    attributes = {
        "db.system.name": vendor,
        "db.operation.name": sql.lstrip("( \n").partition(" ")[0].upper(),
        "db.query.text": LITERAL.sub("?", sql)[:TEXT_LENGTH],
    }
    if table := TABLE.search(sql):
        attributes["db.collection.name"] = table[1]
    return attributes
