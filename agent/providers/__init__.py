"""Whatever stands where the model does."""

from functools import cache
from typing import Protocol

from django.conf import settings

from agent.prompts import Completion, Prompt
from agent.spec import AgentSpec


class ModelFailed(Exception):
    """Its text tells an operator what to do, and quotes nobody."""

    def __init__(self, message: str, error_type: str) -> None:
        super().__init__(message)
        self.error_type = error_type


class Provider(Protocol):
    name: str
    model: str
    address: tuple[str, int] | None

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        """Raises `ModelFailed`, or `TimeoutError` after `seconds`."""


class Builtin:
    """The agent's own rule-based planner. It is not a language model."""

    name = "builtin"
    model = "planner"
    address: tuple[str, int] | None = None

    def __init__(self, spec: AgentSpec) -> None:
        self.spec = spec

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        return self.spec.planner(prompt)


def choose(spec: AgentSpec) -> Provider:
    if settings.LLM_PROVIDER == "builtin":
        return Builtin(spec)
    return _ollama(settings.OLLAMA_BASE_URL, settings.LLM_MODEL)


@cache
def _ollama(base_url: str, model: str) -> Provider:
    from agent.providers.ollama import Ollama

    return Ollama(base_url, model)
