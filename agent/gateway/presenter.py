"""What a gateway adds to the desk: that a request's tool has changed, and how."""

import json
from collections.abc import Collection, Iterator, Sequence

from agent.gateway import changes
from agent.gateway.models import KnownTool
from agent.mcp import declarations
from agent.presenter import RunPresenter
from approvals import presenters
from approvals.models import Approval
from approvals.presenters import About, Definition, Label, Panel, RequestWarning


class GatewayPresenter(RunPresenter):
    def label(self, approval: Approval) -> Label:
        asked = f"Asked through the {approval.agent} gateway"
        return super().label(approval)._replace(about_in_full=asked)

    def definition(self, approval: Approval) -> Definition | None:
        """The accepted words, with the schema that arguments are now checked against."""
        if not (
            known := KnownTool.objects.filter(agent=approval.agent, name=approval.tool).first()
        ):
            return None
        accepted, now = json.loads(known.accepted), json.loads(known.offered or known.accepted)
        return Definition(
            accepted["title"] or "", accepted["description"] or "", now["input_schema"]
        )

    def warnings(
        self, approvals: Collection[Approval]
    ) -> Iterator[tuple[Approval, RequestWarning]]:
        yield from super().warnings(approvals)
        for change in changes.waiting({one.agent for one in approvals}):
            for approval in filter(change.concerns, approvals):
                words = (
                    f"Its server has changed {approval.tool}, and no supervisor has accepted that."
                )
                yield approval, RequestWarning(About.TOOL_CHANGED, words, change.version)

    def notices(self, approval: Approval) -> Sequence[Panel]:
        return [
            Panel("gateway/changes.html#change", {"change": change}, {"The tool": [change.words]})
            for change in changes.waiting([approval.agent])
            if change.concerns(approval)
        ]


def register() -> None:
    presenter = GatewayPresenter()
    for name in declarations.current().gateways:
        presenters.register(presenter, name)
