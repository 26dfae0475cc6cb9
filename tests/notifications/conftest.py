from contextlib import closing

import pytest
from pydantic import AnyUrl

from approvals.background import dispatch
from approvals.notifications import config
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

    def remind(job, due, lane):
        for row_id in due if lane == "deliver" else []:
            job(row_id)

    monkeypatch.setattr(dispatch, "remind", remind)
