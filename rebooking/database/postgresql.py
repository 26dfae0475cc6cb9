"""PostgreSQL, with nothing that PgBouncer's transaction mode could lose."""

import select
from typing import Any, Self

import dj_database_url
import psycopg
from django.db import connection

from approvals.background import outages

# By default the server keeps the locks of a machine that has vanished for over two hours.
# Not start-up options, which PgBouncer would refuse. Behind it they do nothing for us, and no harm.
KEEPALIVES = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5; "
    "SET tcp_user_timeout = 20000"
)


def configuration(url: str, pool_size: int) -> dict[str, Any]:
    database = dict(dj_database_url.parse(url, disable_server_side_cursors=True))
    given: Any = database.get("OPTIONS", {})
    database["OPTIONS"] = {
        # A server that vanishes without closing its connections is given up on in seconds.
        "connect_timeout": 3,
        "tcp_user_timeout": 10_000,
        "keepalives_idle": 10,
        "keepalives_interval": 2,
        "server_side_binding": True,  # Or no statement could be prepared.
        **given,
        "pool": {
            "min_size": 1,
            "max_size": pool_size,
            "timeout": 5,
            "reconnect_timeout": 1,  # Left alone, it waits ever longer between tries.
            "connection_class": Connection,
            "check": _check,
        },
    }
    return database


class Connection(psycopg.Connection[Any]):
    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        try:
            opened = super().connect(*args, **kwargs)
            opened.execute(KEEPALIVES)
            if _is_direct(opened):
                opened.prepare_threshold = 2  # Planning a statement costs more than running it.
        except psycopg.OperationalError:
            outages.note_down()
            raise
        return opened


def _is_direct(opened: Connection) -> bool:
    """A pooler, which may lose prepared statements, gives its client a made-up process id."""
    return opened.execute("SELECT pg_backend_pid()").fetchone() == (opened.info.backend_pid,)


def _check(idle: Connection) -> None:
    """An idle connection has nothing to read unless the server closed it, so no query is needed."""
    poll = select.poll()
    poll.register(idle.fileno(), select.POLLIN)
    if poll.poll(0):
        idle.close()
        # The others are probably closed too, and the pool would pause after finding each.
        connection.pool.drain()  # type: ignore[attr-defined]
        raise psycopg.OperationalError("The server closed the connection.")
    outages.note_up()
