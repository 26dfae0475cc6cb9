"""AGENTS_FILE: agents that bring only their tools, and policies for programs that ask the gate."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Literal, Self

from django.conf import settings
from pydantic import AfterValidator, Field, HttpUrl, StrictBool, model_validator

from approvals import policy
from approvals.policy import Policy, Seconds, Section, ToolPolicy

LOOPBACK = {"localhost", "127.0.0.1", "[::1]"}
OWN_TOOLS = {"ask_for_person", "ask_reviewer", "propose_plan"}
CHECK_REQUEST = "check_request"

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,49}$")]
ToolName = Annotated[str, Field(pattern=r"^[\w./-]{1,128}$")]


def _is_credential(variable: str) -> str:
    if variable not in settings.CREDENTIALS:
        raise ValueError("name an environment variable that is set, and is not this site's own")
    return variable


class Server(Section):
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: HttpUrl | None = None
    credential: Annotated[str, AfterValidator(_is_credential)] | None = None
    allow_http: StrictBool = False
    timeout_seconds: Seconds = 30

    @model_validator(mode="after")
    def has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give exactly one of command and url")
        if self.url and self.env:
            raise ValueError("env is for a command, not a url")
        is_exposed = self.url and self.url.scheme == "http" and self.url.host not in LOOPBACK
        if is_exposed and self.credential and not self.allow_http:
            raise ValueError("a credential needs an https url, or allow_http = true")
        return self


class ToolKeys(ToolPolicy):
    server: Name | None = None
    quote: ToolName | None = None
    quote_server: Name | None = None
    errors_change_nothing: StrictBool = False


class AgentPolicy(Policy):
    """With the agent's other keys that bear on its verdicts, so that its history has them too."""

    subject_argument: str | None = None
    tools: dict[str, ToolKeys] = {}  # type: ignore[assignment]


class Tool(ToolKeys):
    @model_validator(mode="after")
    def can_be_judged(self) -> Self:
        is_priced = self.effect == "spend" and self.review not in ("always", "deny")
        needs_price = is_priced and not self.amount_argument
        needs_facts = any(threshold.fact for threshold in self.thresholds)
        if not self.quote and (needs_price or needs_facts or self.quote_server):
            raise ValueError(
                "quote must name the read-only tool that gives its price and facts, "
                "or amount_argument the argument that is paid"
            )
        return self


class Agent(Section):
    instructions: str = ""
    gateway: StrictBool = False
    wait_seconds: float = Field(45, ge=0, le=3600)
    servers: dict[Name, Server] = Field(min_length=1)
    tools: dict[ToolName, Tool] = {}
    policy: Policy = Field(default_factory=Policy)
    subject_argument: str = ""
    checkpoints: frozenset[Literal["question", "plan"]] = frozenset()

    @model_validator(mode="after")
    def is_consistent(self) -> Self:
        if self.policy.tools:
            raise ValueError("policy.tools: a tool's policy goes in the agent's own tools table")
        if self.tools and not (self.instructions or self.gateway):
            raise ValueError("give instructions for a model, or gateway = true")
        if "wait_seconds" in self.model_fields_set and not self.gateway:
            raise ValueError("wait_seconds needs gateway = true")
        if self.gateway and CHECK_REQUEST in self.tools:
            raise ValueError(f"tools.{CHECK_REQUEST}: that name is taken by the gateway's own tool")
        places: dict[str, str | None] = {}
        for name, server in self.places():
            if name in OWN_TOOLS:
                raise ValueError(f"tools.{name}: that name is taken by the runner's own tool")
            if server not in self.servers:
                raise ValueError(f"the server of {name} must be one of: {', '.join(self.servers)}")
            if places.setdefault(name, server) != server:
                raise ValueError(f"{name} is said to be on two servers")
        for name, tool in self.tools.items():
            quoting = self.tools.get(tool.quote or "")
            if quoting and (quoting.effect, quoting.review) != ("read", "never"):
                raise ValueError(f"tools.{name}.quote: {tool.quote} is not a free, read-only tool")
        return self

    def whole_policy(self) -> AgentPolicy:
        keys: dict[str, Any] = dict(self.policy, tools=self.tools)
        return AgentPolicy.model_construct(subject_argument=self.subject_argument or None, **keys)

    def places(self) -> Iterator[tuple[str, str | None]]:
        """Every tool that is called, for the model or for a quote, and its server."""
        only = next(iter(self.servers)) if len(self.servers) == 1 else None
        for name, tool in self.tools.items():
            yield name, tool.server or only
            if tool.quote:
                yield tool.quote, tool.quote_server or tool.server or only


class Declarations(Section):
    agents: dict[Name, Agent] = {}
    clients: dict[str, Policy] = {}

    @model_validator(mode="after")
    def names_are_free(self) -> Self:
        if taken := self.agents.keys() & {*settings.AGENTS, "triage"}:
            raise ValueError(f"agents.{min(taken)}: that name is taken by a packaged agent")
        return self

    def policies(self) -> dict[str, Policy]:
        """By agent. A gate client is the agent `client:NAME`."""
        agents = {name: agent.whole_policy() for name, agent in self.agents.items()}
        return agents | {policy.CLIENT + name: rules for name, rules in self.clients.items()}

    @property
    def gateways(self) -> dict[str, Agent]:
        return {name: agent for name, agent in self.agents.items() if agent.gateway}


def policies_in(toml: object) -> dict[str, Policy]:
    return Declarations.model_validate(toml).policies()


@cache
def current() -> Declarations:
    path = settings.AGENTS_FILE
    return policy.read(Declarations, path, "AGENTS_FILE") if path else Declarations()


def install() -> None:
    """Read the file, and tell the gate of its policies."""
    current.cache_clear()
    policy.declared.clear()
    policy.declared.update(current().policies())
