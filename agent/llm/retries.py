"""Getting one usable answer: retries, then a menu of actions, then the fallback provider."""

import logging
import random
from time import monotonic

from django.conf import settings

from agent import telemetry
from agent.leases import RunTimedOut
from agent.llm import interruptible, menu, providers
from agent.llm.prompts import Completion, Prompt
from agent.llm.providers import Builtin, ModelFailed, Provider
from agent.work import Work

logger = logging.getLogger(__name__)

FIRST_WAIT_SECONDS = 0.5
# For this long after a server has hung, runs go straight to the fallback.
REST_SECONDS = 60

_rests_until: dict[Provider, float] = {}


class Unusable(ModelFailed):
    def __init__(self, fault: str) -> None:
        advice = "score it with `evaluate`, or set LLM_MODEL to another"
        super().__init__(f"the model gave no usable answer ({fault}); {advice}", fault)


class Asker:
    """One pass's way to its model. Once it has fallen back, it stays there."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.provider = providers.choose(work.spec)
        self._fallbacks = providers.fallbacks(work.spec)

    @property
    def is_model(self) -> bool:
        return not isinstance(self.provider, Builtin)

    def ask(self, prompt: Prompt) -> Completion:
        try:
            if self._fallbacks and monotonic() < _rests_until.get(self.provider, 0):
                raise _too_slow()
            return self._usable(prompt) if self.is_model else self._attempt(prompt)
        except ModelFailed as error:
            if not self._fallbacks:
                raise
            telemetry.count_fallback(self.provider, error)
            logger.warning("Run %s falls back, as %s", self.work.run.pk, error)
            self.provider = self._fallbacks.pop()
            return self.ask(prompt)

    def _usable(self, prompt: Prompt) -> Completion:
        spec, unusable = self.work.spec, None
        try:
            completion = self._with_retries(prompt)
            if completion.calls or not spec.owes_call(prompt, completion.text):
                return completion
        except Unusable as error:
            unusable = error
        choices = spec.choices(prompt)
        if not choices and (self.work.approvals or not unusable):
            return Completion()  # Nothing is left to choose, and the records can answer.

        telemetry.count_retry(self.provider, unusable or Unusable("call_left_out"))
        actions = menu.Menu(choices)
        if chosen := actions.chosen(self._with_retries(actions.offered_in(prompt))):
            return chosen
        if unusable:
            raise unusable
        return Completion()

    def _with_retries(self, prompt: Prompt) -> Completion:
        retries = 0
        while True:
            try:
                return self._attempt(prompt)
            except ModelFailed as error:
                if error.retry_after is None or retries == settings.LLM_RETRIES:
                    raise
                wait = error.retry_after or FIRST_WAIT_SECONDS * 2**retries * random.uniform(0.5, 1)
                if wait >= self.work.lease.seconds_left:
                    raise
                telemetry.count_retry(self.provider, error)
            interruptible.sleep(wait)
            retries += 1

    def _attempt(self, prompt: Prompt) -> Completion:
        try:
            with telemetry.chat(self.provider, prompt) as span:
                completion = self._in_time(prompt)
                telemetry.record_completion(span, completion)
                is_judged = self.is_model and not prompt.schema
                if is_judged and (fault := menu.fault(prompt, completion)):
                    raise Unusable(fault)
        except ModelFailed as error:
            telemetry.count_error(self.provider, error)
            raise
        return completion

    def _in_time(self, prompt: Prompt) -> Completion:
        left = self.work.lease.seconds_left
        try:
            return self.provider.complete(prompt, min(left, settings.LLM_TIMEOUT_SECONDS))
        except TimeoutError:
            if left <= settings.LLM_TIMEOUT_SECONDS:
                raise RunTimedOut from None
            _rests_until[self.provider] = monotonic() + REST_SECONDS
            raise _too_slow() from None


def _too_slow() -> ModelFailed:
    return ModelFailed("the model did not answer within LLM_TIMEOUT_SECONDS", "timeout")
