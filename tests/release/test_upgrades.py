"""Databases that earlier releases made, opened by this code. formats/make.py stores them."""

import json
import sqlite3
import time

import psycopg
import pytest

from tests.release.formats.installation import (
    ENGINE,
    FORMATS,
    PASSWORD,
    POSTGRES,
    Installation,
    migrations,
)
from tests.support.processes import MANAGE, eventually

pytestmark = pytest.mark.parametrize(
    "stored", sorted(FORMATS.glob("[0-9]*")), ids=lambda folder: f"format {folder.name}"
)

CASE = "id, agent, subject, key, opened_at, claimed_by_id, closed_at, closed_by_id"
CAUSE = "case_id, why, queue, at, approval_id, run_id, conversation_id"
DELIVERY = "d.id, d.route_id, d.address, d.topic, d.created_at, d.approval_id, d.run_id"
# The same rows, as the first release's tables hold them and as today's do.
HANDED_OVER = [
    (
        f"SELECT {CASE}, departs, airport, spellings FROM desk_case",
        f"SELECT {CASE}, needed_by, place, search_words FROM approvals_case",
    ),
    (f"SELECT {CAUSE} FROM desk_cause", f"SELECT {CAUSE} FROM approvals_cause"),
    (
        f"SELECT {DELIVERY}, c.agent, c.subject FROM notifications_delivery d "
        "JOIN agent_run r ON r.id = d.run_id JOIN agent_conversation c ON c.id = r.conversation_id",
        f"SELECT {DELIVERY}, agent, subject FROM approvals_delivery d WHERE run_id IS NOT NULL",
    ),
    ("SELECT id FROM notifications_route", "SELECT id FROM approvals_route"),
]


def test_no_released_migration_has_changed(stored):
    released = json.loads((stored / "migrations.json").read_text())
    today = migrations(MANAGE.parent).values()

    assert released
    assert [path for path, digest in released.items() if digest not in today] == []


def test_an_upgrade_keeps_everything_and_the_work_goes_on(stored, tmp_path):
    old = json.loads((stored / f"{ENGINE}.json").read_text())
    with Installation(stored, tmp_path, old["stopped_at"] + 600 - time.time()) as site:
        site.users = old["users"]
        site.load()
        held = grant_and_read_what_will_be_handed_over(site)
        site.serve()

        check_the_hand_over(site, held)
        check_everything_reads_the_same(site, old)
        check_rights_hold(site)
        check_spending_is_remembered(site, old)
        check_waiting_work_finishes(site)
        check_changes_follow_the_old_cursor(site, old)
        check_the_log_is_intact_and_guarded(site, old)
        assert "Traceback" not in site.server.output()


def as_far_as(old, new):
    """`new` without the keys that `old` lacks, as a later release may add some."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def waiting(site, subject):
    [found] = [one for one in site.read("chief", "/approvals") if one["subject"] == subject]
    return found


def approve(site, user, subject):
    return site.post(user, f"/approvals/{waiting(site, subject)['approvalId']}", approved=True)


def rows(site, query):
    with site.connect() as database:
        return sorted(database.execute(query), key=str)


def tables(site):
    names = "tablename FROM pg_tables" if POSTGRES else "DISTINCT tbl_name FROM sqlite_schema"
    return [name for [name] in rows(site, f"SELECT {names}")]


def grant_and_read_what_will_be_handed_over(site):
    with site.connect() as database:
        database.execute(
            "INSERT INTO auth_user_user_permissions (user_id, permission_id) "
            "SELECT u.id, p.id FROM auth_user u, auth_permission p "
            "WHERE u.username = 'junior' AND p.codename = 'view_delivery'"
        )
        database.commit()
    return [rows(site, before) for before, _ in HANDED_OVER]


def check_the_hand_over(site, held):
    assert all(held)
    assert [rows(site, after) for _, after in HANDED_OVER] == held
    assert [name for name in tables(site) if name.startswith(("desk_", "notifications_"))] == []
    granted = rows(
        site,
        "SELECT t.app_label, p.codename FROM auth_user_user_permissions g "
        "JOIN auth_permission p ON p.id = g.permission_id "
        "JOIN django_content_type t ON t.id = p.content_type_id",
    )
    assert granted == [("approvals", "view_delivery")]


def check_everything_reads_the_same(site, old):
    for user, answers in old["answers"].items():
        for path, answer in answers.items():
            assert as_far_as(answer, site.read(user, path)) == answer, path
    for user, path, texts in old["pages"]:
        page = site.get(user, path).text
        assert [text for text in texts if text not in page] == [], path


def check_rights_hold(site):
    assert site.call("leaver", "GET", "/approvals").status_code == 401
    assert approve(site, "auditor", "PARKED").status_code == 403
    assert approve(site, "junior", "PARKED").status_code == 403  # 620, over their ceiling of 500
    assert approve(site, "junior", "LARGE").status_code == 200  # 450
    site.submit(None, "/accounts/login/", "password", username="chief", password=PASSWORD)


def check_spending_is_remembered(site, old):
    def ask(subject, amount):
        call = old["gate_requests"][subject]["call"]
        call = call | {"arguments": {"amount": amount}, "quote": call["quote"] | {"amount": amount}}
        return site.post("helpdesk", "/gate/requests", **call).json()["outcome"]

    assert [ask("SPENT", 11), ask("SPENT", 10)] == ["pending", "auto"]  # 90 of 100 had gone.
    assert ask("REFUSED", 1) == "pending"

    spent, large = old["gate_requests"]["SPENT"], old["gate_requests"]["LARGE"]
    again = site.post("helpdesk", "/gate/requests", key="SPENT", **spent["call"])
    assert (again.headers["Location"], again.json()["use"]) == (spent["path"], "done")
    assert site.post("helpdesk", f"{spent['path']}/claim", **spent["call"]).status_code == 409
    assert site.post("helpdesk", f"{large['path']}/claim", **large["call"]).status_code == 200


def check_waiting_work_finishes(site):
    parked, asking, refund = (waiting(site, name) for name in ("PARKED", "ASKING", "ORD-1"))
    message = {"message": "The cheapest flight, please", "bookingRef": "PARKED"}
    again = site.post("airline", "/runs", key="parked-1", **message)
    assert again.json()["runId"] == parked["runId"]

    approve(site, "chief", "PARKED").raise_for_status()
    site.run_until(parked["runId"], "completed")
    site.submit("ASKING", "/", f"/chat/confirm/{asking['approvalId']}")
    site.run_until(asking["runId"], "completed")
    approve(site, "chief", "ORD-1").raise_for_status()
    site.run_until(refund["runId"], "completed")

    assert site.read("airline", "/bookings/PARKED")["flightIds"] == ["FL-301"]
    assert (site.folder / "refunds").read_text() == "ORD-1 damaged\n"
    eventually(lambda: site.mail.to("denied@example.com"))  # The mail server had been down.
    assert site.mail.to("agreed@example.com") == []  # That one had been sent.


def check_changes_follow_the_old_cursor(site, old):
    *earlier, _, _ = site.export_changes()
    assert as_far_as(old["changes"], earlier) == old["changes"]

    later = site.read("airline", f"/changes?since={old['changes'][-1]['cursor']}")
    bought = [(change["bookingRef"], change["amount"]) for change in later]
    assert bought == [("PARKED", 620), ("ASKING", 180.5)]


def check_the_log_is_intact_and_guarded(site, old):
    assert "The audit log is intact." in site.command("verify_audit", "--head", old["head"])

    guarded = [name for name in tables(site) if name.endswith(("_auditentry", "_auditseal"))]
    assert len(guarded) == 2
    for table in guarded:
        for statement in (f"DELETE FROM {table}", f"UPDATE {table} SET at = at"):
            refusal = pytest.raises((sqlite3.Error, psycopg.Error), match="append-only")
            with refusal, site.connect() as database:
                database.execute(statement)
