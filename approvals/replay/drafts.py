"""Reading a draft, and finding the agents that it is for."""

import tomllib
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from pydantic import ValidationError

from approvals import policy, policy_history
from approvals.errors import Invalid
from approvals.models import Budget
from approvals.policy import Policy
from approvals.validation import describe

Draft = dict[str, Policy]
"""By agent."""

read_agents_file: Callable[[dict[str, Any]], Draft] | None = None
"""Set by the app that reads AGENTS_FILE, so that a draft of that whole file can be tried."""


def read(text: str, agent: str = "") -> Draft:
    """A lone policy is for `agent`, or else for those that follow POLICY_FILE."""
    try:
        written = tomllib.loads(text.removeprefix("\ufeff"), parse_float=Decimal)
        if read_agents_file and written.keys() & {"agents", "clients"}:
            declared = read_agents_file(written)
            name = agent and _among(agent, list(declared), "The draft declares")
            return {name: declared[name]} if name else declared
        names = _followers(agent)
        shape = type(policy.of(names[0])) if names else Policy  # A declared agent's has more keys.
        return dict.fromkeys(names, shape.model_validate(written))
    except ValidationError as error:
        raise Invalid(f"The draft is not a valid policy: {describe(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The draft is not valid TOML: {error}.") from None


def _followers(agent: str) -> list[str]:
    asked = Budget.objects.values_list("agent", flat=True).distinct()
    known = sorted({*policy.by_agent(), *asked})
    if agent and agent != policy_history.OTHER_CLIENTS:
        return [_among(agent, known, "There are")]
    followers = list(filter(policy.follows_policy_file, known))
    if known and not (followers or agent):
        raise Invalid(f"No agent follows POLICY_FILE, so name one of: {', '.join(known)}.")
    return followers


def _among(agent: str, names: list[str], lead: str) -> str:
    for name in (agent, policy.CLIENT + agent):
        if name in names:
            return name
    raise Invalid(f"There is no agent {agent}. {lead}: {', '.join(names) or 'none'}.")
