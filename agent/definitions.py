"""What a declared agent's server says of a tool, for a page that must not wait for that server."""

from contextlib import suppress
from threading import Thread

from agent import registry
from agent.errors import Unreachable
from agent.mcp import connections, toolbox
from approvals.presenters import Definition

PATIENCE_SECONDS = 2

_asking: dict[tuple[str, str], Thread] = {}


def of(agent: str, name: str) -> Definition | None:
    """As last listed. A process that has never asked does so, and a slow answer serves later."""
    servers = [server for server in registry.get(agent).servers if name in (server.tools or ())]
    if not servers:
        return None
    connection = connections.to(servers[0])

    def ask() -> None:
        with suppress(Unreachable):
            toolbox.find(servers, name)

    earlier = _asking.get((agent, name))
    if name not in connection.listing.originals and not (earlier and earlier.is_alive()):
        _asking[agent, name] = asking = Thread(target=ask, daemon=True)
        asking.start()
        asking.join(PATIENCE_SECONDS)
    if not (tool := connection.listing.originals.get(name)):
        return None
    return Definition(tool.title or "", tool.description or "", tool.input_schema)
