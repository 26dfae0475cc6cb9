from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from approvals import policy, policy_history
from approvals.errors import Invalid
from approvals.money import money
from approvals.policy import Policy
from approvals.replay import drafts, judging
from approvals.replay.past import Request
from approvals.replay.report import Group


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date such as 2026-12-31") from None


class Command(BaseCommand):
    help = "Show what a draft policy would have done to past requests. It changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="A draft of POLICY_FILE or of AGENTS_FILE.")
        parser.add_argument(
            "--agent", metavar="NAME", default="", help="Only this agent or client."
        )
        parser.add_argument("--since", type=day, metavar="DATE", help="In UTC. By default, ever.")

    def handle(
        self, *args: Any, file: Path, agent: str, since: date | None, **options: Any
    ) -> None:
        try:
            draft = drafts.read(file.read_text(encoding="utf-8"), agent)
        except (OSError, UnicodeError, Invalid) as fault:
            raise CommandError(f"{file}: {fault}") from None
        for name, rules in draft.items():
            self._compare(name, rules)
        report = judging.replay(draft, since)
        for heading, group in report.headings:
            self._list(heading, group)
        if report.rejected.count:
            self._list("REJECTED by a person, would go through", report.rejected)
        if report.erased:
            self.stdout.write(f"Left out, as they were erased: {report.erased}")
        worth = f" ({report.through.money})" if report.through.money else ""
        self.stdout.write(
            f"{report.requests} requests, {report.changed} would change: "
            f"{report.through.count} more would go through{worth}, "
            f"{report.rejected.count} of which a person rejected."
        )

    def _compare(self, agent: str, rules: Policy) -> None:
        """A draft takes the whole policy's place, so a key that it leaves out is a change too."""
        if changes := policy_history.differences(policy.of(agent).flattened, rules.flattened):
            self.stdout.write(f"The draft differs from the policy in force for {agent}:")
        for key, change in changes.items():
            old, new = change["from"] or "unset", change["to"] or "unset"
            self.stdout.write(f"  {key}: from {old} to {new}")

    def _list(self, heading: str, group: Group) -> None:
        self.stdout.write(f"{heading}: {group.count}{group.money and f' ({group.money})'}")
        for request in group.requests:
            self.stdout.write(f"  {_line(request)}")
        if more := group.count - len(group.requests):
            self.stdout.write(f"  and {more} more")


def _line(request: Request) -> str:
    """Callers choose their tools' and subjects' names, so none may steer the terminal."""
    price = "" if request.amount is None else money(request.amount, request.currency)
    what = (request.agent, request.tool, request.subject, price, str(request.pk or ""))
    line = "  ".join(filter(None, (f"{request.at:%Y-%m-%d %H:%M}", *what)))
    return "".join(letter if letter.isprintable() else "?" for letter in line)
