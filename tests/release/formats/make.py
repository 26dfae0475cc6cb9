"""Stores a database made by a release, with what that release answered, for test_upgrades.py.

docs/contributing.md says when and how to run it.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from tests.release.formats.installation import (
    ENGINE,
    FORMATS,
    PASSWORD,
    POSTGRES,
    Installation,
    migrations,
)
from tests.support.processes import eventually

START = datetime(2026, 3, 10, 15, tzinfo=UTC)  # The day before the flights in flights.csv.
CHEAPEST = "The cheapest flight, please"
USERS = {
    "chief": ["supervisor"],
    "junior": ["reviewer", "--ceiling", "500"],
    "auditor": ["auditor"],
    "airline": ["client"],
    "helpdesk": ["client"],
    "leaver": ["reviewer"],
}


def add_people_and_data(site):
    superuser = ["--noinput", "--username", "chief", "--email", "chief@example.com"]
    site.command("createsuperuser", *superuser, DJANGO_SUPERUSER_PASSWORD=PASSWORD)
    for name, rights in USERS.items():
        token = site.command("issue_token", name, "--role", *rights).split()[-1]
        site.users[name] = {"Authorization": f"Bearer {token}"}
    for kind in ("flights", "hotels", "bookings"):
        site.command(f"import_{kind}", f"{kind}.csv")


def sign_in(site, user, page, cookie, **fields):
    session = site.submit(None, page, "csrfmiddlewaretoken", **fields).cookies[cookie]
    site.users.setdefault(user, {})["Cookie"] = f"{cookie}={session}"


def start(site, state, message=CHEAPEST, **body):
    accepted = site.post("airline", "/runs", message=message, **body).raise_for_status()
    return site.run_until(accepted.json()["runId"], state)


def decide(site, run, **decision):
    path = f"/approvals/{run['pendingApproval']['approvalId']}"
    site.post("chief", path, **decision).raise_for_status()
    site.run_until(run["runId"], "completed")


def rebook_travellers(site):
    sign_in(site, "chief", "/accounts/login/", "sessionid", username="chief", password=PASSWORD)
    action = {"action": "revoke", "_selected_action": len(USERS), "index": 0}
    site.submit("chief", "/admin/approvals/token/", 'name="action"', **action)
    override = {"durationSeconds": 86400, "limit": 350, "cap": 5000}
    site.call("chief", "PUT", "/controls/override", json=override).raise_for_status()

    start(site, "completed", bookingRef="BOUGHT")
    decide(site, start(site, "pending_approval", bookingRef="AGREED"), approved=True, note="Go on")
    eventually(lambda: site.mail.to("agreed@example.com"))
    site.mail.is_down = True
    denied = start(site, "pending_approval", bookingRef="DENIED")
    decide(site, denied, approved=False, note="Too dear, try the train")
    start(site, "pending_approval", bookingRef="PARKED", key="parked-1")

    sign_in(site, "ASKING", "/", "traveller", reference="ASKING", surname="Moreau")
    site.submit("ASKING", "/", "/chat/send", text=CHEAPEST)
    eventually(lambda: "/chat/confirm/" in site.get("ASKING", "/").text)

    sign_in(site, "HELPED", "/", "traveller", reference="HELPED", surname="Yılmaz")
    site.submit("HELPED", "/", "/chat/person")
    [case] = [path for path, page in cases(site).items() if "HELPED" in page]
    site.submit("chief", case, 'value="claim"', do="claim")
    site.submit("chief", case, 'name="text"', do="write", text="An escort will meet you")


def cases(site):
    paths = set(re.findall(r"/desk/cases/[\w-]{36}/", site.get("chief", "/desk/cases/").text))
    return {path: site.get("chief", path).text for path in sorted(paths)}


def book_a_hotel(site):
    stay = {"booking_ref": "BOUGHT", "hotel_id": "HTL-LHR"}
    site.model.will(SimpleNamespace(tool="add_hotel", arguments=stay))
    run = start(site, "pending_approval", "A hotel too, please", bookingRef="BOUGHT")
    decide(site, run, approved=True)
    assert site.read("airline", "/bookings/BOUGHT")["hotelIds"] == ["HTL-LHR"]


def serve_other_agents(site):
    site.model.will(SimpleNamespace(tool="refund", arguments={"order_id": "ORD-1"}))
    start(site, "pending_approval", "The lamp came broken", agent="shop", subject="ORD-1")

    requests = {}
    for subject, amount in {"SPENT": 90, "LARGE": 450, "REFUSED": 200}.items():
        quote = {"amount": amount, "currency": "USD", "facts": {"holder": "Zoë Adler"}}
        call = {"tool": "credit", "arguments": {"to": subject}, "subject": subject, "quote": quote}
        asked = site.post("helpdesk", "/gate/requests", key=subject, **call).raise_for_status()
        path = asked.headers["Location"]
        requests[subject] = {"path": path, "call": call}
        if subject == "SPENT":
            site.post("helpdesk", f"{path}/claim", **call).raise_for_status()
            site.post("helpdesk", f"{path}/result", status="done", result="Paid").raise_for_status()
        if subject == "REFUSED":
            refusal = f"/approvals/{asked.json()['approvalId']}"
            site.post("junior", refusal, approved=False).raise_for_status()
    return requests


def answers(site, requests):
    approvals = site.read("chief", "/approvals?outcome=all")
    refs = sorted({approval["bookingRef"] for approval in approvals} - {None})
    runs = sorted({approval["runId"] for approval in approvals} - {None})
    cursors = [change["cursor"] for change in site.read("airline", "/changes")]
    paths = {
        "auditor": ["/approvals?outcome=all", "/controls"],
        "junior": ["/approvals"],
        "chief": [
            *(f"/approvals/{approval['approvalId']}" for approval in approvals),
            *(f"/runs/{run}" for run in runs),
            "/admin/approvals/auditentry/export.jsonl",
        ],
        "airline": [
            *(f"/bookings/{ref}" for ref in refs),
            *(f"/changes?since={cursor}" for cursor in ["", *cursors]),
        ],
        "helpdesk": [request["path"] for request in requests.values()],
    }
    return {user: {path: site.read(user, path) for path in paths[user]} for user in paths}


def pages(site):
    """Who opens which page, and the stored words that it shows, however it is laid out."""
    helped, denied = (
        next(path for path, page in cases(site).items() if ref in page)
        for ref in ("HELPED", "DENIED")
    )
    shown = [
        ("ASKING", "/", ["Inès", CHEAPEST, "ZZ201"]),
        ("HELPED", "/", ["Emre", "An escort will meet you"]),
        ("chief", "/desk/", ["PARKED", "ORD-1", "LARGE"]),
        ("chief", "/desk/cases/", ["HELPED", "DENIED"]),
        ("chief", helped, ["Yılmaz", "An escort will meet you"]),
        ("chief", denied, ["Too dear, try the train", CHEAPEST]),
        ("chief", "/admin/notifications/delivery/", ["agreed@example.com", "denied@example.com"]),
        ("chief", "/admin/travel/hotel/", ["Hôtel des Pistes"]),
    ]
    for user, path, texts in shown:
        assert all(text in site.get(user, path).text for text in texts), path
    return shown


def dump(site):
    if not POSTGRES:
        with site.connect() as database:
            return "\n".join(database.iterdump()) + "\n"
    command = ["pg_dump", "--inserts", "--no-owner", "--no-acl", site.settings["DATABASE_URL"]]
    text = subprocess.check_output(command, text=True)
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*)\n+", "", text)


def make(stored, commit, scratch):
    source = scratch / "source"
    source.mkdir()
    archive = subprocess.check_output(["git", "archive", commit])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    shift = START.timestamp() - time.time()
    with Installation(stored, scratch / "site", shift, source / "manage.py") as site:
        add_people_and_data(site)
        site.serve(LLM_PROVIDER="builtin")
        rebook_travellers(site)
        site.server.stop()
        site.serve()
        book_a_hotel(site)
        requests = serve_other_agents(site)
        known = {"commit": commit, "users": site.users, "gate_requests": requests}
        known |= {"answers": answers(site, requests), "pages": pages(site)}
        eventually(lambda: ", 0 not yet chained" in site.command("verify_audit"))
        site.server.stop()
        known["head"] = site.command("verify_audit").split()[-1]
        known["changes"] = site.export_changes()
        known["stopped_at"] = round(time.time() + shift)
        (stored / f"{ENGINE}.sql").write_text(dump(site))
    for name, data in {ENGINE: known, "migrations": migrations(source)}.items():
        (stored / f"{name}.json").write_text(json.dumps(data, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(FORMATS / sys.argv[1], sys.argv[2], Path(scratch))
