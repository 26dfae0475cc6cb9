"""Whether this process can use the database, and why not."""

import logging
import math
import time
from collections.abc import Callable

from django.db import Error, connection

logger = logging.getLogger(__name__)

DOWN = "The database is not answering."
UNWRITABLE = "The database cannot store anything: its disk is full, failing or read-only."
UNWRITABLE_CODES = (
    *("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY"),
    *("DiskFull", "IoError", "ReadOnlySqlTransaction"),
)
# Anyone may ask for /health, so not every check gets to write.
WRITE_EVERY_SECONDS = 1
# A nearly full disk may take a check's small write just after refusing a larger one.
REFUSAL_COUNTS_SECONDS = 3

trial_write: Callable[[], object] | None = None
"""A project may set this to a small write. Without it, a check only reads."""

_written_at = _refused_at = -math.inf


def database_fault() -> str | None:
    """What keeps the database from storing a change now, if anything does."""
    global _written_at
    try:
        if not trial_write or time.monotonic() - _written_at < WRITE_EVERY_SECONDS:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")
        else:
            trial_write()
            _written_at = time.monotonic()
    except Error as error:
        return report(error)
    return UNWRITABLE if time.monotonic() - _refused_at < REFUSAL_COUNTS_SECONDS else None


def report(error: BaseException, level: int = logging.ERROR) -> str:
    """Log why the database failed, and return it in words that anyone may be shown."""
    global _refused_at
    cause = error.__cause__ or error
    code: str = getattr(cause, "sqlite_errorname", type(cause).__name__)
    words = DOWN
    if code.startswith(UNWRITABLE_CODES):
        words, _refused_at = UNWRITABLE, time.monotonic()
    # The code and not the error's text, which may quote a row: log records are exported.
    logger.log(level, "%s (%s)", words, code)
    return words
