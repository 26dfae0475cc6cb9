from dataclasses import dataclass
from uuid import UUID

from django.db import models
from django.db.models import Q

from agent.models import Run
from approvals.models import Approval


class Call(models.Model):
    """A client's call that met the gate. Its run gives it a lease, and its id is the request's."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    key = models.CharField(
        max_length=64,
        blank=True,
        help_text="Hash of the client and the call. Empty once the result has been collected.",
    )
    answer = models.TextField(blank=True, help_text="The tool's whole result, as JSON.")
    asked_as = models.CharField(
        max_length=100, help_text="The JSON-RPC id of the latest request that waited for it."
    )
    given_up_as = models.CharField(
        max_length=100, blank=True, help_text="The id of one that its client has cancelled."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=~Q(key=""), name="one_open_call")
        ]

    def __str__(self) -> str:
        return f"call {self.pk}"


@dataclass(frozen=True)
class Standing:
    """A call as it stands."""

    call: Call
    revisions: list[Approval]

    @property
    def id(self) -> UUID:
        return self.call.run_id

    @property
    def approval(self) -> Approval:
        return self.revisions[-1]

    @property
    def is_over(self) -> bool:
        return self.call.run.finished_at is not None


class KnownTool(models.Model):
    """What a tool's server said of it when it was first seen, or when a supervisor last agreed."""

    agent = models.CharField(max_length=100)
    name = models.CharField(max_length=200)
    accepted = models.TextField(help_text="Its title, description and schemas, as JSON.")
    offered = models.TextField(blank=True, help_text="What its server says now, if that differs.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "name"], name="known_once")]

    def __str__(self) -> str:
        return f"{self.name} of {self.agent}"
