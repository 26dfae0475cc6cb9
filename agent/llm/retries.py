"""A pass's way to its model."""

from agent import errors, leases
from agent.llm.model import Model
from agent.llm.prompts import Completion, Prompt
from agent.work import Work

FIRST_WAIT_SECONDS = 0.5


class Asker(Model):
    def __init__(self, work: Work) -> None:
        super().__init__(work.spec, work.run.pk, lambda: work.lease.seconds_left)
        self.work = work

    def ask(self, prompt: Prompt, *, records_can_answer: bool = False) -> Completion:
        try:
            return super().ask(prompt, records_can_answer=bool(self.work.approvals))
        except errors.RunTimedOut:
            raise leases.RunTimedOut from None
