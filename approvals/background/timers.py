import logging
from collections.abc import Callable
from threading import Event

from django.db import close_old_connections

from approvals.background import health, outages

logger = logging.getLogger(__name__)


def repeat(step: Callable[[], object], seconds: float, stop: Event) -> None:
    """Until `stop` is set, outliving any failure. The step under way is finished first."""
    while not stop.is_set():
        try:
            step()
        except outages.ERRORS as error:
            health.report(error, logging.WARNING)
        except Exception:
            logger.exception("A background step failed")
        finally:
            close_old_connections()
        stop.wait(seconds)
