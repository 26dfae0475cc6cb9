"""A conversation in a terminal. Its passes run here, so it needs no server."""

import json
from collections.abc import Callable
from functools import partial
from time import sleep
from uuid import UUID

from django.utils import timezone

from agent import runs
from agent.models import Conversation, Run, approvals_of
from approvals import decisions, expiry
from approvals.actors import Actor
from approvals.errors import Refusal
from approvals.models import Approval, Kind
from approvals.money import money

POLL_SECONDS = 0.2
PROMPTS = {
    Kind.REVIEW: "Approve? yes, no or desk",
    Kind.PLAN: "Accept the plan? yes, no or desk",
    Kind.QUESTION: "Can you answer? yes, no or desk",
}
FIRST = "Give the first of two approvals? yes, no or desk"
WORDS = {"y": "yes", "n": "no", "d": "desk"}


class Terminal:
    def __init__(
        self, conversation: Conversation, reviewer: Actor | None, write: Callable[[str], None]
    ) -> None:
        self.conversation = conversation
        self.reviewer = reviewer
        self._write = write
        self._shown: set[UUID] = set()

    def talk(self) -> None:
        """Until the input ends, which raises `EOFError`."""
        while True:
            if not (words := input("you> ").strip()):
                continue
            try:
                run = runs.send(self.conversation, words)
            except Refusal as refusal:
                self.say(str(refusal))
                continue
            self._follow(run)
            self.conversation.refresh_from_db()
            self.say(f"{self.conversation.agent}> {run.reply}")
            if run.error:
                self.say(f"The run failed: {run.error}.")

    def say(self, text: str) -> None:
        """Nothing that a model or a tool wrote can move the cursor, or pass for our own line."""
        plain = (c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
        self._write("".join(plain).replace("\n", "\n    "))

    def _follow(self, run: Run) -> None:
        while not run.finished_at:
            if run.due_at and not run.lease:
                runs.advance(run.pk)
            elif run.lease:  # A server on the same database was quicker.
                sleep(POLL_SECONDS)
                runs.recover(run.pk)
            else:
                self._attend(run)
            run.refresh_from_db()

    def _attend(self, run: Run) -> None:
        for approval in approvals_of(run.pk):
            if approval.is_overdue:
                expiry.expire(approval.pk)
            elif approval.is_pending and approval.pk not in self._shown:
                self._shown.add(approval.pk)
                if not self.reviewer or self.reviewer.sees(approval):
                    self.say(_card(approval))
                if not (self.reviewer and self._review(approval, self.reviewer)):
                    self.say(f"Waiting for the desk's {approval.queue} queue.")
                return
        sleep(POLL_SECONDS)

    def _review(self, approval: Approval, reviewer: Actor) -> bool:
        """False if it is left for someone else."""
        while approval.is_pending:
            try:
                reviewer.check_may_decide(approval)
            except Refusal as refusal:
                self.say(str(refusal))
                return False
            final = not approval.awaits_first_approval
            if (choice := _choice(PROMPTS[Kind(approval.kind)] if final else FIRST)) == "desk":
                return False
            is_answer = approval.kind == Kind.QUESTION and choice == "yes"
            note = input("Answer: " if is_answer else "Note, if any: ").strip()
            decide = (
                partial(decisions.approve, final=final) if choice == "yes" else decisions.reject
            )
            try:
                if decide(approval.pk, actor=reviewer, note=note).is_pending:
                    self.say("It needs a second person.")
                    return False
            except Refusal as refusal:
                self.say(str(refusal))
            approval.refresh_from_db()
        return True


def _choice(prompt: str) -> str:
    while True:
        typed = input(f"{prompt}: ").strip().lower()
        if (choice := WORDS.get(typed, typed)) in WORDS.values():
            return choice


def _card(approval: Approval) -> str:
    amount, lines = approval.amount, [approval.reason]
    if not approval.is_advice:
        lines.append(f"Price: {'none' if amount is None else money(amount, approval.currency)}")
    for name in ("arguments", "facts", "evidence"):
        if part := getattr(approval, name):
            lines.append(
                f"{name.capitalize()}: {json.dumps(part, ensure_ascii=False, sort_keys=True)}"
            )
    lines.append(f"Deadline: {timezone.localtime(approval.expires_at):%H:%M:%S %Z}")
    heading = f"Needs a reviewer: {approval.tool} for {approval.subject}"
    return "\n".join(line.replace("\n", "\\n") for line in [heading, *lines])
