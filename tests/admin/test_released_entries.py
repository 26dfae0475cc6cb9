"""Entries of stored format 1, which hold their call themselves."""

import json
import time

from tests.release.formats.installation import ENGINE, FORMATS, Installation
from tests.support.admin import LOG

MONTH = 30 * 86400


def test_they_are_found_and_still_verify_once_their_details_are_erased(tmp_path):
    old = json.loads((FORMATS / "1" / f"{ENGINE}.json").read_text())
    with Installation(FORMATS / "1", tmp_path, old["stopped_at"] + 600 - time.time()) as site:
        site.users = old["users"]
        site.load()
        later = {"CLOCK_SHIFT": site.settings["CLOCK_SHIFT"] + MONTH}
        site.command("erase_subjects", "--agent=rebooking", "--subject=DENIED", **later)
        assert "is intact" in site.command("verify_audit", "--head", old["head"])
        site.serve()

        def entries(subject):
            lines = site.get("chief", f"{LOG}export.jsonl?q={subject}").text.splitlines()
            return {entry["action"]: entry for entry in map(json.loads, lines)}

        agreed, denied = entries("AGREED")["approval.approved"], entries("DENIED")
        assert agreed["note"] == "Go on"
        assert json.loads(agreed["values"])["arguments"]["booking_ref"] == "AGREED"
        assert denied.keys() >= {"approval.rejected", "case.opened", "trip.erased"}
        assert not any(entry["note"] for entry in denied.values())
