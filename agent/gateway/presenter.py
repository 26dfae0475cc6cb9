"""What a gateway adds to the desk: that a request's tool has changed, and how."""

from collections.abc import Collection, Iterator, Sequence

from agent.gateway import changes
from agent.presenter import RunPresenter
from approvals.models import Approval
from approvals.presenters import About, Label, Panel, RequestWarning


class GatewayPresenter(RunPresenter):
    def label(self, approval: Approval) -> Label:
        asked = f"Asked through the {approval.agent} gateway"
        return super().label(approval)._replace(about_in_full=asked)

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
