"""Getting one usable answer: retries, then a menu of actions, then the fallback provider."""

import logging
import random
from collections.abc import Callable
from time import monotonic
from uuid import UUID

from agent.errors import ModelFailed, RunTimedOut
from agent.llm import config, interruptible, menu, providers, telemetry
from agent.llm.menu import Unusable
from agent.llm.prompts import Completion, Prompt

logger = logging.getLogger(__name__)

FIRST_WAIT_SECONDS = 0.5
# For this long after a server has hung, runs go straight to the fallback.
REST_SECONDS = 60

_rests_until: dict[object, float] = {}


class Model:
    """One pass's way to its model. Once it has fallen back, it stays there."""

    def __init__(
        self, agent: providers.Agent, run_id: UUID, seconds_left: Callable[[], float]
    ) -> None:
        self.provider = providers.choose(agent)
        self._fallback = providers.fallback(agent)
        self._agent, self._run_id, self._seconds_left = agent, run_id, seconds_left
        self._limits = config.limits()

    @property
    def is_model(self) -> bool:
        return not isinstance(self.provider, providers.Builtin)

    def ask(self, prompt: Prompt, *, records_can_answer: bool = False) -> Completion:
        """Raises `ModelFailed`, `RunTimedOut` or `Interrupted`.

        With `records_can_answer`, a model that has nothing left to choose may say nothing.
        """
        try:
            if self._fallback and monotonic() < _rests_until.get(self._identity, 0):
                raise _too_slow()
            if not self.is_model:
                return self._attempt(prompt)
            return self._usable(prompt, records_can_answer)
        except ModelFailed as error:
            if not self._fallback:
                raise
            telemetry.count("fallback", self.provider, error)
            logger.warning("Run %s falls back, as %s", self._run_id, error)
            self.provider, self._fallback = self._fallback, None
            return self.ask(prompt, records_can_answer=records_can_answer)

    def _usable(self, prompt: Prompt, records_can_answer: bool) -> Completion:
        unusable = None
        try:
            completion = self._with_retries(prompt)
            if completion.calls or not self._agent.owes_call(prompt, completion.text):
                return completion
        except Unusable as error:
            unusable = error
        choices = self._agent.choices(prompt)
        if not choices and (records_can_answer or not unusable):
            return Completion()

        telemetry.count("retry", self.provider, unusable or Unusable("call_left_out"))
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
                if error.retry_after is None or retries == self._limits.retries:
                    raise
                wait = error.retry_after or FIRST_WAIT_SECONDS * 2**retries * random.uniform(0.5, 1)
                if wait >= self._seconds_left():
                    raise
                telemetry.count("retry", self.provider, error)
            interruptible.sleep(wait)
            retries += 1

    def _attempt(self, prompt: Prompt) -> Completion:
        with telemetry.chat(self.provider, prompt) as record:
            completion = self._in_time(prompt)
            record(completion)
            is_whole_call = completion.calls and completion.finish_reason != "length"
            if self.is_model and not prompt.schema and not is_whole_call:
                menu.check_words(prompt, completion)
        return completion

    def _in_time(self, prompt: Prompt) -> Completion:
        left, timeout = self._seconds_left(), self._limits.timeout_seconds
        try:
            return self.provider.complete(prompt, min(left, timeout))
        except TimeoutError:
            if left <= timeout:
                raise RunTimedOut from None
            _rests_until[self._identity] = monotonic() + REST_SECONDS
            raise _too_slow() from None

    @property
    def _identity(self) -> object:
        return self.provider.name, self.provider.address, self.provider.model


def _too_slow() -> ModelFailed:
    return ModelFailed("the model did not answer within LLM_TIMEOUT_SECONDS", "timeout")
