from contextlib import closing

import pytest
from pydantic import AnyUrl

from rebooking.notifications import config, sending
from tests.support.receivers import MailServer, Webhook


@pytest.fixture
def smtp(settings):
    with closing(MailServer()) as server:
        settings.MAILERS = {"default": config.mailer(AnyUrl(server.url))}
        settings.SITE_URL = "https://rebook.example.com"
        yield server


@pytest.fixture
def webhook():
    with closing(Webhook()) as server:
        yield server


@pytest.fixture(autouse=True)
def jobs_run_at_once(monkeypatch):
    """A sweep's deliveries are sent before it returns. Those of a change wait for a sweep."""

    def submit_due(real=sending.submit_due):
        with monkeypatch.context() as patch:
            patch.setattr(sending, "submit", sending.deliver)
            real()

    monkeypatch.setattr(sending, "submit_due", submit_due)
