"""Whatever stands where the model does."""

from functools import cache
from typing import Protocol

from django.conf import settings

from agent.llm.prompts import Completion, Prompt
from agent.spec import AgentSpec


class ModelFailed(Exception):
    """Its text tells an operator what to do, and quotes nobody."""

    def __init__(self, message: str, error_type: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.error_type = error_type
        self.retry_after = retry_after
        """The least wait before another try, or None if another would fail as well."""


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
        if not self.spec.planner:
            advice = "set LLM_PROVIDER to ollama or openai"
            raise ModelFailed(f"the agent {self.spec.name} needs a model; {advice}", "no_model")
        return self.spec.planner(prompt)


def choose(spec: AgentSpec) -> Provider:
    return _named(settings.LLM_PROVIDER, settings.LLM_MODEL, spec)


def fallbacks(spec: AgentSpec) -> list[Provider]:
    name, model = settings.LLM_FALLBACK_PROVIDER, settings.LLM_FALLBACK_MODEL
    if not name or (name == Builtin.name and not spec.planner):
        return []
    return [_named(name, model or settings.LLM_MODEL, spec)]


def _named(name: str, model: str, spec: AgentSpec) -> Provider:
    if name == Builtin.name:
        return Builtin(spec)
    url = settings.OLLAMA_BASE_URL if name == "ollama" else settings.OPENAI_BASE_URL
    return _remote(name, url, model)


@cache
def _remote(name: str, base_url: str, model: str) -> Provider:
    from agent.llm.ollama import Ollama
    from agent.llm.openai import OpenAI

    return (Ollama if name == "ollama" else OpenAI)(base_url, model)
