"""Log records, with their trace ids and without anything that could quote a traveller."""

import logging
import traceback

from django.http import HttpRequest
from opentelemetry._logs import SeverityNumber, get_logger

from rebooking.telemetry.privacy import is_ours, route_of

SEVERITIES = {"WARNING": "WARN", "CRITICAL": "FATAL"}


class Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        # A failure to export must not make more to export.
        self.addFilter(lambda record: not record.name.startswith(("opentelemetry", "urllib3")))

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._export(record)
        except Exception:
            self.handleError(record)

    def _export(self, record: logging.LogRecord) -> None:
        attributes: dict[str, str | int] = {
            "code.function.name": f"{record.module}.{record.funcName}",
            "code.line.number": record.lineno,
        }
        if isinstance(request := getattr(record, "request", None), HttpRequest):
            attributes["http.route"] = route_of(request)
        if error := record.exc_info and record.exc_info[1]:
            attributes["exception.type"] = type(error).__qualname__
            attributes["exception.stacktrace"] = _frames(
                traceback.TracebackException.from_exception(error)
            )
        severity = SEVERITIES.get(record.levelname, record.levelname)
        withheld = f"{record.name} logged a message. Its text is in the process's own output."
        get_logger(record.name).emit(
            timestamp=int(record.created * 1e9),
            severity_number=SeverityNumber.__members__.get(severity),
            severity_text=severity,
            body=record.getMessage() if is_ours(record.name) else withheld,
            attributes=attributes,
        )


def _frames(error: traceback.TracebackException) -> str:
    """A traceback with each exception's class and none of their texts, causes first."""
    earlier = [error.__cause__ or error.__context__, *(error.exceptions or ())]
    own = f"Traceback (most recent call last):\n{''.join(error.stack.format())}"
    kind = error.exc_type.__qualname__
    return "\n\n".join([*(_frames(each) for each in earlier if each), own + kind])
