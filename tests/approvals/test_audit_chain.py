from datetime import timedelta

import pytest
from django.db import IntegrityError, connection, transaction
from django.db.models import F

from approvals import audit, guards
from approvals.actors import Actor
from approvals.audit import chain
from approvals.models import AuditDetail, AuditEntry, AuditSeal
from tests.support.processes import manage
from tests.support.stories import at_once


def write(count=1):
    actor = Actor("user", address="192.0.2.1")
    return [audit.record("test", actor, subject="S", note=f"note {n}").pk for n in range(count)]


def execute(sql, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)


def remove(*ids):
    AuditDetail.objects.filter(pk__in=ids).delete()
    AuditEntry.objects.filter(pk__in=ids).delete()


@pytest.fixture
def ids():
    """Nine entries in three seals, and one more."""
    written = []
    for _ in range(3):
        written += write(3)
        chain.seal_next()
    return written + write()


@pytest.mark.parametrize("table", guards.TABLES)
@pytest.mark.parametrize("statement", ["UPDATE {} SET at = at", "DELETE FROM {}"])
def test_the_database_refuses_to_change_the_log(ids, table, statement):
    with pytest.raises(IntegrityError, match="append-only"):
        execute(statement.format(table))


def test_an_intact_log_verifies(ids):
    report = chain.verify(str(AuditSeal.objects.get(number=2)))

    assert (report.faults, report.chained, report.unchained) == ([], 9, 1)


@pytest.mark.parametrize("position", [4, 9], ids=["chained", "not yet chained"])
@pytest.mark.parametrize(
    "change",
    [{"amount": 1}, {"user_id": 7}, {"data": "[]"}, {"at": F("at") - timedelta(seconds=1)}],
)
def test_a_changed_entry_is_found(ids, position, change):
    with guards.lifted():
        AuditEntry.objects.filter(pk=ids[position]).update(**change)

    [fault] = chain.verify().faults
    assert f"Entry {ids[position]} was changed" in fault


def test_a_changed_note_is_found_and_an_erased_one_is_fine(ids):
    AuditDetail.objects.filter(pk=ids[0]).delete()
    assert chain.verify().faults == []

    AuditDetail.objects.filter(pk=ids[1]).update(note="something else")
    assert len(chain.verify().faults) == 1


def test_a_removed_entry_is_found(ids):
    with guards.lifted():
        remove(ids[4])

    assert chain.verify().faults == [f"Entry {ids[4]} was removed."]


def test_a_removed_batch_is_found(ids):
    with guards.lifted():
        remove(*ids[3:6])
        AuditSeal.objects.filter(number=2).delete()

    assert chain.verify().faults == ["Seal 2 was removed."]


def test_reordered_entries_are_found(ids):
    with guards.lifted():
        AuditDetail.objects.all().delete()
        for old, new in ((ids[0], -1), (ids[1], ids[0]), (-1, ids[1])):
            execute("UPDATE approvals_auditentry SET id = %s WHERE id = %s", new, old)

    [fault] = chain.verify().faults
    assert "reordered" in fault


def test_a_copied_entry_is_found(ids):
    copy = AuditEntry.objects.get(pk=ids[0])
    copy.pk = None
    copy.save()

    assert len(chain.verify().faults) == 1


def test_the_command_finds_a_cut_off_end_given_a_saved_head(ids):
    intact = manage("verify_audit")
    head = intact.stdout.splitlines()[-1]
    with guards.lifted():
        remove(*ids[6:])
        AuditSeal.objects.filter(number=3).delete()

    cut = manage("verify_audit", "--head", head)

    assert (intact.returncode, cut.returncode) == (0, 1)
    assert "9 entries chained, 1 not yet chained" in intact.stdout
    assert chain.verify().faults == []


def test_an_entry_that_commits_late_is_still_chained():
    first, late, _ = write(3)
    entry = AuditEntry.objects.get(pk=late)
    with guards.lifted():
        remove(late)
    chain.seal_next()

    entry.save(force_insert=True)
    chain.seal_next()

    report = chain.verify()
    assert (report.faults, report.chained, report.unchained) == ([], 3, 0)
    assert all(last < first for _, last, _ in chain.head().gaps)


def test_sweepers_and_writers_at_once_make_one_chain():
    def sweep():
        for _ in range(15):
            chain.seal_next()

    def writer():
        for _ in range(15):
            with transaction.atomic():
                write(2)

    at_once(sweep, sweep, writer, writer, writer)
    chain.seal_next()

    report = chain.verify()
    assert (report.faults, report.chained, report.unchained) == ([], 90, 0)
