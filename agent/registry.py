"""The agents that this site runs: those in the AGENTS setting, and those of AGENTS_FILE."""

from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from agent.mcp import declarations
from agent.spec import AgentSpec


def names() -> list[str]:
    return [*settings.AGENTS, *declarations.current().agents]


@cache
def get(name: str) -> AgentSpec:
    if name not in settings.AGENTS:
        from agent.mcp import declared  # Loads the MCP client, which most commands never need.

        return declared.build(name)
    spec: AgentSpec = import_string(settings.AGENTS[name])
    return spec
