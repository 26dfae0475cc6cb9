import select
import time
from typing import Any, Self

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import PoolTimeout

from approvals import cursors
from approvals.background import outages

# How long to wait for a connection: while the server is down, and while all are in use.
DOWN_SECONDS = 2
BUSY_SECONDS = 20
# By default the server keeps the locks of a machine that has vanished for over two hours.
WATCH_US = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5; "
    "SET tcp_user_timeout = 20000"
)


class Connection(psycopg.Connection[Any]):
    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        try:
            connection = super().connect(*args, **kwargs)
            connection.execute(WATCH_US)  # Not a start-up option, which PgBouncer would refuse.
            return connection
        except psycopg.OperationalError:
            outages.note_down()
            raise

    def commit(self) -> None:
        if self.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            cursors.command(self, b"COMMIT")

    @property
    def was_hung_up_on(self) -> bool:
        """An idle connection has nothing to read but a goodbye, and looking costs no round trip."""
        poll = select.poll()
        poll.register(self.fileno(), select.POLLIN)
        return bool(poll.poll(0))


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, settings_dict: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        # Left alone, the pool waits ever longer between tries, and for minutes.
        own = {"connection_class": Connection, "timeout": DOWN_SECONDS, "reconnect_timeout": 1}
        settings_dict["OPTIONS"].get("pool", {}).update(own)
        super().__init__(settings_dict, *args, **kwargs)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Not the pool's own `check`, which sleeps for seconds after each dead connection."""
        if not self.pool:
            return super().get_new_connection(conn_params)
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection = super().get_new_connection(conn_params)
            except PoolTimeout:
                if outages.is_down() or time.monotonic() > deadline:
                    raise
                continue
            if not connection.was_hung_up_on:
                outages.note_up()
                return connection
            connection.close()
            self.pool.putconn(connection)
