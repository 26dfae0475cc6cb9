"""The bank over streamable HTTP and the shop over stdio. Their own records count executions."""

import subprocess
import sys

import pytest
from django.db import IntegrityError

from approvals import allowances
from approvals.errors import Conflict
from approvals.models import Approval, Budget, Cause
from tests.support.api import Api
from tests.support.scripts import call
from tests.support.stories import drain


def test_the_bank(
    example, declare, settings, tmp_path, monkeypatch, tell, answer, let_expire, reviewer, model
):
    monkeypatch.setenv("BANK_TOKEN", "the-banks-token")
    query = example("bank")
    first, second = (Api(name, "reviewer", queues=["compliance"]) for name in ("one", "two"))

    def transfer(account, payee, amount):
        step = call("transfer", payee=payee, amount=amount)
        return tell("bank", "Please pay.", step, subject=account)

    def sent():
        return [cents / 100 for (cents,) in query("SELECT cents FROM transfers ORDER BY rowid")]

    command = [sys.executable, tmp_path / "server.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ledger:
        try:
            url = ledger.stdout.readline().strip()
            text = settings.AGENTS_FILE.read_text().replace("http://127.0.0.1:8100/mcp", url)
            monkeypatch.setenv("BANK_TOKEN", "wrong")
            declare(text)
            assert "ledger is not answering" in transfer("ACC-2", "landlord", 1)["error"]
            monkeypatch.setenv("BANK_TOKEN", "the-banks-token")
            declare(text)

            small = transfer("ACC-1", "landlord", 900.1)
            assert (small["outcome"], sent()) == ("auto", [900.1])
            assert query("SELECT key FROM transfers") == [(small["approvals"][0]["approvalId"],)]

            large = transfer("ACC-1", "landlord", 20_000)
            parked = Approval.objects.get(outcome="pending")
            assert (parked.queue, parked.evidence["holder"]) == ("compliance", "Harbour Bakery")
            assert reviewer.approve(parked).status_code == 403
            assert (answer(large, first)["state"], sent()) == ("pending_approval", [900.1])
            assert (answer(large, second)["state"], sent()) == ("completed", [900.1, 20_000])

            over = transfer("ACC-1", "landlord", 100)
            assert over["pendingApproval"]["rule"] == "over_limit"
            assert let_expire(over)["outcome"] == "expired"

            risky = transfer("ACC-2", "offshore", 5)
            assert risky["pendingApproval"]["rule"] == "threshold"
            assert answer(risky, first, approved=False)["state"] == "completed"

            assert "balance is too low" in transfer("ACC-2", "landlord", 900)["reply"]
            assert sent() == [900.1, 20_000]
        finally:
            ledger.kill()


@pytest.fixture
def shop(example):
    return example("shop")


def done(shop):
    return shop("SELECT * FROM actions")


QUESTION = call("ask_reviewer", question="Is the lamp broken?")
REFUND, CREDIT = call("refund", order_id="ORD-2"), call("store_credit", order_id="ORD-2")
DAMAGED = "The lamp of ORD-2 came broken."


def test_status_is_free_and_cancelling_always_asks(shop, tell, answer, let_expire, reviewer, model):
    status = tell("shop", "Where is ORD-1?", call("order_status", order_id="ORD-1"), "Packing.")
    assert (status["state"], status["approvals"]) == ("completed", [])
    assert "Kettle" in model.results[0].result

    def cancel(**named):
        step = call("cancel_order", named)
        return tell("shop", "Cancel. ORD-2?", step, conversationId=status["conversationId"])

    assert (cancel(order_id="ORD-2")["approvals"], model.results[-1].status) == ([], "refused")
    assert let_expire(cancel())["outcome"] == "expired"
    assert answer(cancel(), reviewer, approved=False)["outcome"] == "rejected"
    assert done(shop) == []
    assert answer(cancel(), reviewer)["reply"].endswith("Order ORD-1 is cancelled: $45.")
    assert done(shop) == [("ORD-1", "cancelled", 45)]


def test_a_refund_after_a_question_asks_again_if_its_amount_changes(
    shop, tell, answer, reviewer, model
):
    junior = Api("junior", "reviewer", ceiling=1)
    run = tell("shop", DAMAGED, call("order_status", order_id="ORD-2"), QUESTION, REFUND)
    [question] = reviewer.get("/approvals?kind=question").json()
    assert question["arguments"] == {"question": "Is the lamp broken?"}
    assert junior.approve(Approval.objects.get(), note=" ").status_code == 400

    run = answer(run, junior, note="The courier confirms it.")
    assert "The courier confirms it." in model.results[-1].result
    assert (run["pendingApproval"]["amount"], done(shop)) == (80, [])

    shop("UPDATE orders SET total = 70")
    run = answer(run, reviewer)
    assert (run["pendingApproval"]["amount"], done(shop)) == (70, [])
    assert answer(run, reviewer)["state"] == "completed"
    assert done(shop) == [("ORD-2", "refunded", 70)]


def test_a_rejected_refund_is_not_paid_as_credit(shop, tell, answer, let_expire, reviewer):
    run = answer(tell("shop", DAMAGED, REFUND, CREDIT), reviewer, approved=False)
    assert run["pendingApproval"]["rule"] == "rejected_before"
    assert (let_expire(run)["state"], done(shop)) == ("completed", [])

    Budget.objects.update(frozen=False)
    assert tell("shop", DAMAGED, CREDIT)["outcome"] == "auto"
    assert done(shop) == [("ORD-2", "credited", 80)]


def test_an_unanswered_question_is_never_a_yes(shop, tell, let_expire):
    run = tell("shop", DAMAGED, [CREDIT, QUESTION], CREDIT, subject="ORD-2")
    assert [approval["kind"] for approval in run["approvals"]] == ["question"]

    run = let_expire(run)

    assert (run["state"], run["outcome"], done(shop)) == ("completed", None, [])
    assert Cause.objects.get().why == "expired"


def test_a_plan_is_sent_back_or_accepted_and_allows_nothing(shop, tell, answer, reviewer, model):
    plans = [call("propose_plan", plan=words) for words in ("Refund twice.", "Refund once.")]
    run = tell("shop", DAMAGED, plans[0], plans[0], plans[1], REFUND, subject="ORD-2")
    assert reviewer.edit(Approval.objects.get(), plan="Other").status_code == 409

    run = answer(run, reviewer, approved=False, note="Only once.")
    assert [result.status for result in model.results] == ["refused", "refused"]
    assert "Only once." in model.results[0].result
    assert not Budget.objects.get().frozen
    assert not Cause.objects.exists()

    run = answer(run, reviewer)
    assert (run["pendingApproval"]["tool"], done(shop)) == ("refund", [])
    accepted = Approval.objects.get(outcome="approved")
    with pytest.raises(Conflict):
        allowances.begin(accepted.pk, accepted.quote)
    for change in ({"use": "started"}, {"outcome": "auto"}):
        with pytest.raises(IntegrityError):
            Approval.objects.filter(pk=accepted.pk).update(**change)


def test_the_desk_takes_a_questions_answer_whatever_the_ceiling(shop, tell, client, model):
    client.force_login(Api("junior", "reviewer", ceiling=1).user)
    tell("shop", DAMAGED, QUESTION, subject="ORD-2")
    question = Approval.objects.get()
    path = f"/desk/approvals/{question.pk}/"

    assert "Is the lamp broken?" in client.get("/desk/").text
    assert 'value="approve">Send the answer' in client.get(path).text
    assert client.get(f"/desk/several/?id={question.pk}").context["to_approve"] == []
    client.post(path, {"do": "approve", "note": "It is."})
    drain()

    assert "It is." in model.results[0].result
