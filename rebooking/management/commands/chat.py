from argparse import ArgumentParser
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.core.management import CommandError

from agent import conversations
from agent.terminal import Terminal
from approvals.actors import COMMAND, DECIDERS, Actor
from approvals.errors import Invalid
from approvals.models import Member
from approvals.validation import missing_noun, storable
from rebooking.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Talk to an agent in this terminal. Its calls are real, and pass the gate."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--agent", help="By default, the packaged one.")
        parser.add_argument("--subject", default="", help="What it is about.")
        parser.add_argument("--reviewer", metavar="USER", help="Answer requests here, as them.")

    def handle(self, *args: Any, agent: str | None, subject: str, **options: Any) -> None:
        if len(subject) > 200 or subject != storable(subject):
            raise CommandError("--subject: give text of 200 characters at most.")
        try:
            conversation = conversations.new(agent, COMMAND)
            conversation.subject = conversations.subject_for(conversation, subject)
        except Invalid as fault:
            raise CommandError(str(fault)) from None
        except ObjectDoesNotExist as error:
            raise CommandError(f"There is no {missing_noun(error)} {subject}.") from None
        reviewer = _reviewer(options["reviewer"]) if options["reviewer"] else None

        self.stdout.write(f"Talking to the {conversation.agent} agent. Ctrl-D ends it.")
        with suppress(EOFError, KeyboardInterrupt):
            Terminal(conversation, reviewer, self._write).talk()
        self.stdout.write("")
        if run := conversation.runs.filter(finished_at=None).first():
            self.stdout.write(f"The run {run.pk} is unfinished. A server will carry it on.")

    def _write(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def _reviewer(name: str) -> Actor:
    member = Member.objects.filter(user__username=name, user__is_active=True).first()
    if not member or DECIDERS.isdisjoint(member.roles):
        raise CommandError(
            f"{name} is not an active reviewer. `issue_token {name} --role reviewer` makes one."
        )
    return replace(Actor.member(member), user_agent="manage.py chat")
