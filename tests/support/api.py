import json
from io import StringIO

from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from approvals.actors import COMMAND, Actor
from approvals.models import Member
from approvals.people import accounts


class Api:
    """A user with a token, calling the API in this process."""

    def __init__(self, name, role, agents=(), ceiling=None, **rights):
        self.user, _ = User.objects.get_or_create(username=name)
        self.member = Member.objects.filter(user=self.user).first() or Member(user=self.user)
        self.member.roles = sorted({*self.member.roles, role})
        for right, value in rights.items():
            setattr(self.member, right, value)
        self.member.save()
        options = [f"--agent={agent}" for agent in agents]
        options += [] if ceiling is None else [f"--ceiling={ceiling}"]
        if options:
            call_command(
                "issue_token", name, f"--role={role}", *options, stdout=(out := StringIO())
            )
            self.token = out.getvalue().split()[-1]
            self.member.refresh_from_db()
        else:
            self.token = accounts.issue_token(self.member, role, actor=COMMAND)
        self.headers = {"Authorization": f"Bearer {self.token}"}

    @property
    def actor(self):
        return Actor.member(self.member)

    def call(self, method, path, body=None, **headers):
        data = body if isinstance(body, str | bytes) else json.dumps(body)
        client = Client(headers={**self.headers, **headers})
        return client.generic(method, path, "" if body is None else data, "application/json")

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=None, **headers):
        return self.call("POST", path, body, **headers)

    def say(self, message, booking=None, conversation=None):
        """Posts a traveller's message, and returns the accepted run."""
        body = {"message": message, "bookingRef": booking, "conversationId": conversation}
        response = self.post("/runs", body)
        assert response.status_code == 202, response.content
        return response.json()

    def run(self, run):
        return self.get(f"/runs/{run['runId'] if isinstance(run, dict) else run}").json()

    def approve(self, approval, **body):
        return self.post(f"/approvals/{approval.pk}", {"approved": True, **body})

    def reject(self, approval, **body):
        return self.post(f"/approvals/{approval.pk}", {"approved": False, **body})

    def edit(self, approval, **arguments):
        return self.post(f"/approvals/{approval.pk}/edit", {"arguments": arguments})
