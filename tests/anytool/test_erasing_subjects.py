"""Any agent's subjects can be erased, even when the subject is itself a name."""

import csv
import io
import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from approvals import sweeper
from approvals.desk import news
from approvals.models import Approval, AuditEntry, Case
from tests.support.admin import LOG, signed_in
from tests.support.api import Api
from tests.support.scripts import call
from tests.support.stored import everything

POLICY = """
[clients.payments]
limit = { amount = 100, currency = "USD", window_seconds = 864000 }

[clients.payments.tools.pay]
effect = "spend"
review = "over_limit"
thresholds = [{ fact = "holder", equals = "zzfact" }]
"""
WORDS = ["zzsubject", "zzargument", "zzfact", "zzevidence", "zzconcern", "zzreplaces", "zzoffer"]
WORDS += ["zznote", "zzresult", "zzclosed"]
NAMED = {"facts": {"holder": "zzfact"}, "evidence": {"street": "zzevidence"}}
NAMED |= {"concern": "zzconcern", "replaces": ["zzreplaces"], "offerId": "zzoffer"}


@pytest.fixture
def program(declare):
    declare(POLICY)
    return Api("payments", "client")


def request(program, subject, payee="zzargument", **quote):
    quote = {"amount": 50, "currency": "USD", "facts": {"holder": "nobody"}, **quote}
    body = {"tool": "pay", "arguments": {"payee": payee}, "subject": subject, "quote": quote}
    asked = program.post("/gate/requests", body).json()

    def pay():
        path = f"/gate/requests/{asked['requestId']}"
        assert program.post(f"{path}/claim", body).status_code == 200
        program.post(
            f"{path}/result", {"status": "done", "result": payee.replace("argument", "result")}
        )

    return Approval.objects.get(pk=asked["approvalId"]), pay


def erase(subject, *more):
    call_command("erase_subjects", "--agent=client:payments", f"--subject={subject}", *more)


def erase_ended():
    call_command("erase_subjects", f"--before={timezone.now().date()}")


def left():
    stored = everything()
    return [word for word in WORDS if word in stored]


def exported(auditor, kind, words):
    return b"".join(auditor.get(f"{LOG}export.{kind}", {"q": words})).decode("utf-8-sig")


def test_a_gate_clients_subject_is_shown_until_it_is_erased(program, reviewer):
    auditor, desk = signed_in("auditor", "auditor"), signed_in("boss", "supervisor")
    refused, _ = request(program, "zzsubject", **NAMED)
    reviewer.reject(refused, note="zznote")
    case = Case.objects.get()
    closing = {"do": "close", "note": "zzclosed", "version": news.version_of(case)}
    desk.post(f"/desk/cases/{case.pk}/", closing)
    approval, pay = request(program, "zzsubject", **NAMED)
    reviewer.approve(approval)
    pay()
    request(program, "neighbour", "stays")
    sweeper.sweep()
    assert "zz" not in str(list(AuditEntry.objects.values_list()))
    assert left() == WORDS

    done = f"{LOG}{AuditEntry.objects.get(action='call.done').pk}/change/"
    assert all(word in auditor.get(done).text for word in WORDS[:3])
    rows = list(csv.DictReader(io.StringIO(exported(auditor, "csv", "zzsubject"))))
    assert {row["action"] for row in rows} >= {"call.done", "case.closed", "rejection.lifted"}
    assert {row["subject"] for row in rows} == {"zzsubject"}
    assert json.loads(rows[0]["values"])["arguments"] == {"payee": "zzargument"}

    erase("zzsubject", "--dry-run")
    assert left() == WORDS
    erase("zzsubject")

    assert left() == []
    assert Approval.objects.get(subject="neighbour").arguments == {"payee": "stays"}
    assert Approval.objects.get(use="done").charged == 50
    call_command("verify_audit")
    assert "Erased" in auditor.get(done).text
    assert exported(auditor, "jsonl", "zzsubject") == ""
    for path in (f"/desk/approvals/{approval.pk}/", "/desk/insights/", LOG):
        assert auditor.get(path).status_code == 200
    with pytest.raises(CommandError, match="already erased"):
        erase("zzsubject")


def test_a_subject_is_kept_while_it_is_in_use_or_counts_against_the_limit(program, reviewer, clock):
    _, pay = request(program, "zzsubject")
    with pytest.raises(CommandError, match="not settled"):
        erase("zzsubject")
    pay()
    with pytest.raises(CommandError, match="window"):
        erase("zzsubject")
    reviewer.reject(request(program, "refused", "stays", amount=900)[0])

    clock.shift(timedelta(days=9))
    erase_ended()
    assert "zzsubject" in left()
    clock.shift(timedelta(days=2))
    request(program, "recent", "stays", amount=0)[1]()
    erase_ended()

    assert left() == []
    assert Approval.objects.filter(subject__in=["refused", "recent"]).count() == 2
    stored = everything()
    erase_ended()
    assert everything() == stored


def test_a_declared_agents_conversations_go_too(example, tell, answer, reviewer, clock):
    example("restaurant")
    step = call("book_table", guest="zzsubject", day="2030-01-01", people=2)
    run = tell("restaurant", "I am zzsubject.", step)
    answer(run, Api("boss", "supervisor"), note="zznote")
    assert left() == ["zzsubject", "zznote"]

    clock.shift(timedelta(days=2))
    erase_ended()

    assert left() == []
    call_command("verify_audit")


@pytest.mark.parametrize("given", [["--subject=x"], ["--agent=nobody", "--before=2020-01-01"]])
def test_the_agent_must_be_known(given):
    with pytest.raises(CommandError, match="one of these: rebooking"):
        call_command("erase_subjects", *given)
