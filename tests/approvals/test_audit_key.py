"""Nothing starts with a key that does not fit the log, and a lost key is not the end."""

import pytest
from django.core.management import CommandError, call_command

from approvals import audit, guards
from approvals.actors import COMMAND
from approvals.audit import chain
from approvals.models import AuditEntry
from tests.support.admin import LOG, signed_in
from tests.support.processes import manage

FIRST, SECOND = "the first key of this log", "the second key of this log"


@pytest.fixture
def sign(settings):
    def with_key(key, count=3):
        settings.AUDIT_KEY = key
        ids = [audit.record("test", COMMAND, note="A note.").pk for _ in range(count)]
        chain.seal_next()
        return ids

    return with_key


def work():
    call_command("issue_token", "someone", "--role=client")


def test_a_missing_or_empty_key_file_starts_nothing(tmp_path):
    site = {"DATA_DIR": tmp_path, "DATABASE_URL": "", "AUDIT_KEY": ""}
    token, file = ["issue_token", "someone", "--role=client"], tmp_path / "audit.key"
    assert manage(*token, **site).returncode == 0
    key = file.read_text()

    file.write_text("")
    assert "audit.key is empty" in manage(*token, **site).stderr
    file.unlink()
    assert "does not fit" in manage(*token, **site).stderr

    file.write_text(key)
    assert "intact" in manage("verify_audit", **site).stdout


@pytest.mark.parametrize("signers", [[FIRST], [FIRST, SECOND], [SECOND, FIRST]])
def test_a_key_that_did_not_sign_the_whole_log_must_be_accepted(sign, signers, settings, capsys):
    signed = {key: sign(key, 12) for key in signers}
    old, head = signed[FIRST], str(chain.head())
    settings.AUDIT_KEY, count = SECOND, AuditEntry.objects.count()

    call_command("accept_audit_key")
    assert f"12 entries ({old[0]} to {old[-1]}) and 1 seals" in capsys.readouterr().out
    with pytest.raises(CommandError, match="accept_audit_key"):
        work()
    assert AuditEntry.objects.count() == count

    for _ in range(2):
        call_command("accept_audit_key", "--confirm")
    assert AuditEntry.objects.count() == count + 1
    work()
    call_command("verify_audit", f"--head={head}")
    assert "An earlier key signed 12 entries" in capsys.readouterr().out
    page = signed_in("auditor", "auditor").get(LOG).text
    assert (page.count("Earlier key"), page.count("Altered")) == (12, 0)

    settings.AUDIT_KEY = FIRST
    with pytest.raises(CommandError, match="does not fit"):
        work()


@pytest.mark.parametrize("position", [1, 4], ids=["by the lost key", "by the accepted key"])
def test_a_change_after_accepting_is_found(sign, position):
    ids = sign(FIRST) + sign(SECOND)
    call_command("accept_audit_key", "--confirm")
    with guards.lifted():
        AuditEntry.objects.filter(pk=ids[position]).update(amount=1)

    with pytest.raises(CommandError, match="not intact"):
        call_command("verify_audit")


def test_one_damaged_entry_does_not_stop_the_site(sign):
    ids = sign(FIRST)
    with guards.lifted():
        AuditEntry.objects.filter(pk=ids[-1]).update(amount=1)

    work()

    assert AuditEntry.objects.filter(action="token.issued").exists()
