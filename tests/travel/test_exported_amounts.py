"""A spreadsheet with decimal commas reads 2421.000 as millions, so no export writes it."""

import csv

import pytest

from tests.support.admin import LOG, superuser
from tests.travel.world import carry_out, command, import_samples, request


@pytest.mark.usefixtures("today")
def test_the_audit_log_and_the_changes_write_an_amount_alike(reviewer):
    import_samples()
    reviewer.approve(approval := request("ZZ12-0314", "K7Q2ZD"))
    carry_out(approval)

    log = superuser().get(f"{LOG}export.csv").getvalue().decode().splitlines()

    for lines in (log, command("export_changes")):
        assert {row["amount"] for row in csv.DictReader(lines)} - {""} == {"2421.00"}
