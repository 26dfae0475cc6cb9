"""What staff write is mailed to a traveller whose page has not shown it."""

import pytest

from approvals.models import Case
from approvals.sweeper import sweep
from tests.chat.travellers import Traveller
from tests.support.desk import Desk


@pytest.mark.parametrize(
    ("look", "is_mailed"), [(None, True), ({"X-Out-Of-Sight": "1"}, True), ({}, False)]
)
def test_it_is_mailed_unless_a_page_in_view_has_shown_it(
    demo, smtp, clock, reviewer, look, is_mailed
):
    ada = Traveller("BK-1001")
    ada.do("person")
    for text in ("Go to gate 4.", "Ask for <Sam> & show this."):
        Desk(reviewer).post(f"cases/{Case.objects.get().pk}/", do="write", text=text)
    if look is not None:
        ada.get("/", headers=look)
    clock.shift(6)
    sweep()

    mails = [message.get_content() for message in smtp.to("bk-1001@example.com")]
    assert len(mails) == is_mailed
    for mail in mails:
        assert mail.index("Go to gate 4.") < mail.index("Ask for <Sam> & show this.")
        assert "how things stand" not in mail
