"""What answers a prompt: a model's server, or the agent's own planner."""

from collections.abc import Callable, Sequence
from typing import Protocol

from agent.errors import ModelFailed
from agent.llm import config
from agent.llm.prompts import Completion, Prompt, Proposal


class Provider(Protocol):
    name: str
    model: str
    address: tuple[str, int] | None

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        """Raises `ModelFailed`, or `TimeoutError` after `seconds`."""


class Agent(Protocol):
    """The part of an `AgentSpec` that this package needs."""

    @property
    def name(self) -> str: ...
    @property
    def planner(self) -> Callable[[Prompt], Completion] | None: ...
    @property
    def choices(self) -> Callable[[Prompt], Sequence[Proposal]]: ...
    @property
    def owes_call(self) -> Callable[[Prompt, str], bool]: ...


class Builtin:
    """The agent's own rule-based planner. It is not a language model."""

    name = "builtin"
    model = "planner"
    address: tuple[str, int] | None = None

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        if not self.agent.planner:
            advice = "set LLM_PROVIDER to ollama or openai"
            raise ModelFailed(f"the agent {self.agent.name} needs a model; {advice}", "no_model")
        return self.agent.planner(prompt)


def choose(agent: Agent) -> Provider:
    return _named(*config.first_choice(), agent)


def fallback(agent: Agent) -> Provider | None:
    name, model = config.fallback()
    if not name or (name == Builtin.name and not agent.planner):
        return None
    return _named(name, model, agent)


def _named(name: str, model: str, agent: Agent) -> Provider:
    """A client library is slow to import, so only the one in use is loaded."""
    if name == "ollama":
        from agent.llm.ollama import Ollama

        return Ollama(config.ollama(), model)
    if name == "openai":
        from agent.llm.openai import OpenAI

        return OpenAI(config.openai(), model)
    return Builtin(agent)
