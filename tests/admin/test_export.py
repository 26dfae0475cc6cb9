import csv
import io
import json

import pytest
from asgiref.sync import async_to_sync
from django.test import AsyncClient, Client

from approvals import audit
from approvals.actors import COMMAND
from approvals.audit.search import Search
from approvals.models import AuditEntry
from tests.support.admin import LOG, signed_in

FORMULA = '=HYPERLINK("x")\n@SUM(1), é'


@pytest.fixture
def auditor():
    return signed_in("auditor", "auditor")


def download(client, kind, **query):
    return b"".join(client.get(f"{LOG}export.{kind}", query)).decode("utf-8-sig")


def test_both_files_hold_the_search_and_no_formula(parked, reviewer, auditor):
    reviewer.reject(parked, note=FORMULA)
    entry = AuditEntry.objects.get(action="approval.rejected")

    [row] = csv.DictReader(io.StringIO(download(auditor, "csv", outcome="rejected")))
    [line] = map(json.loads, download(auditor, "jsonl", outcome="rejected").splitlines())

    assert row["note"] == "'=HYPERLINK(\"x\")\n'@SUM(1), é"
    assert line["note"] == FORMULA
    assert (row["amount"], line["amount"]) == ("620.00", "620.000")
    for record in (row, line):
        assert record["username"] == "reviewer"
        assert json.loads(record["values"])["arguments"]["flight_id"] == "FL-301"
        assert (record["at"], record["data"]) == (entry.at.isoformat(), entry.data)


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_under_asgi_it_is_sent_before_it_is_all_read(auditor, kind, monkeypatch):
    at = audit.record("first", COMMAND).at
    AuditEntry.objects.bulk_create(AuditEntry(at=at, data="{}") for _ in range(2500))
    batches, entries = [], Search.entries
    monkeypatch.setattr(Search, "entries", lambda *args: batches.append(args) or entries(*args))
    client = AsyncClient()
    client.cookies = auditor.cookies

    async def read():
        response = await client.get(f"{LOG}export.{kind}")
        return [(piece, len(batches)) async for piece in response]

    pieces = async_to_sync(read)()
    assert {begun for _, begun in pieces} >= {1, 2}
    lines = b"".join(piece for piece, _ in pieces).splitlines()
    assert len(set(lines)) == len(lines) == 2501 + (kind == "csv")


def test_refusals(auditor):
    path = f"{LOG}export.csv"
    assert Client().get(path).status_code == 302
    assert signed_in("clerk", is_staff=True).get(path).status_code == 403
    assert auditor.get(path, {"since": "soon"}).status_code == 400
    assert auditor.get(f"{LOG}export.xls").status_code == 404
