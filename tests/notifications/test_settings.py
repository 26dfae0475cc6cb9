import pytest
from django.core.exceptions import ImproperlyConfigured
from pydantic import AnyUrl

from approvals.notifications import config
from rebooking import environment

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it.


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("NOTIFY", "duty=https://127.0.0.1/s3cret", "NOTIFY: entry 1 is no Apprise URL"),
        ("NOTIFY", "json://127.0.0.1/s3cret desk", "NOTIFY: entry 2 is neither"),
        ("NOTIFY", "desk@example.com", "EMAIL_URL"),
        ("ESCALATE_TO", "boss@example.com", "EMAIL_URL"),
        ("EMAIL_URL", "imap://me:s3cret@127.0.0.1", "EMAIL_URL"),
        ("EMAIL_URL", "smtp://127.0.0.1", "EMAIL_FROM"),
        ("EMAIL_FROM", "nobody", "EMAIL_FROM"),
        ("ESCALATE_AFTER_SHARE", "50", "ESCALATE_AFTER_SHARE"),
    ],
)
def test_a_bad_value_stops_start_up(monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        environment.read()
    assert "s3cret" not in str(refusal.value)


def test_a_url_may_hold_an_equals_sign(monkeypatch):
    url = "json://127.0.0.1/hook?method=PUT"
    monkeypatch.setenv("NOTIFY", f"{url}\n hotels={url}")
    assert [("*", url), ("hotels", url)] == environment.read().NOTIFY


@pytest.mark.parametrize(
    ("start", "tls", "ssl"),
    [
        ("smtp://", False, False),
        ("smtp://me:p%40ss@", True, False),
        ("smtps://me:p%40ss@", False, True),
    ],
)
def test_a_password_is_only_sent_encrypted(start, tls, ssl):
    options = config.mailer(AnyUrl(f"{start}127.0.0.1"))["OPTIONS"]
    assert (options["use_tls"], options["use_ssl"]) == (tls, ssl)
    assert options["password"] == ("p@ss" if tls or ssl else "")
