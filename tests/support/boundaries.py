"""Seeing, and dying at, the moments just before and just after each write is committed."""

from contextlib import contextmanager, suppress
from itertools import count
from threading import get_ident
from unittest.mock import patch

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

from tests.support.stories import drain


class Crash(BaseException):
    """No handler of the product's catches this, so it ends a pass as a kill would."""


@contextmanager
def at_each_boundary(visit):
    def around(original, applies):
        def wrapper(self, *args, **kwargs):
            if not applies(self, *args):
                return original(self, *args, **kwargs)
            visit()
            result = original(self, *args, **kwargs)
            visit()
            return result

        return wrapper

    def commits_itself(cursor, sql, *_):
        return not cursor.db.in_atomic_block and sql.startswith(("INSERT", "UPDATE", "DELETE"))

    commit = around(BaseDatabaseWrapper._commit, lambda *_: True)
    execute = around(CursorWrapper.execute, commits_itself)
    with (
        patch.object(BaseDatabaseWrapper, "_commit", commit),
        patch.object(CursorWrapper, "execute", execute),
    ):
        yield


def crash_at(boundary):
    """Runs what is due, and dies at that boundary: odd ones come before a commit, even after."""
    passed = count(1)
    crash_when(lambda: next(passed) >= boundary)


def crash_when(is_fatal):
    """Runs what is due, and dies at the first boundary where `is_fatal()` is true."""
    pass_thread = get_ident()

    def visit():
        # A tool's thread is left to finish: the pass dies at its own next commit.
        if get_ident() == pass_thread and is_fatal():
            connection.connection.rollback()
            raise Crash

    with suppress(Crash), at_each_boundary(visit):
        drain()
    connection.close()
