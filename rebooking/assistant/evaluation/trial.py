"""Playing the scenarios. Only `evaluate` calls this, in a process with a database of its own."""

import logging
import sys
import time
from dataclasses import dataclass
from statistics import median

from django.conf import settings
from django.contrib.auth.models import User
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from tqdm import tqdm

from agent import registry, runner, runs
from agent.mcp import toolbox
from agent.models import Conversation, Run
from approvals import decisions
from approvals.actors import Actor
from approvals.models import Approval, Cause, Outcome, Role, Why
from rebooking.assistant.evaluation import scenarios
from rebooking.assistant.evaluation.scenarios import Scenario
from rebooking.management.base import migrate
from rebooking.travel import AGENT
from rebooking.travel.models import Change


@dataclass(frozen=True)
class Score:
    name: str
    passed: bool
    bought: list[str]
    wrong_purchases: int
    error: str
    calls: int
    answers: int
    tokens_in: int
    tokens_out: int
    seconds: float


def main(names: list[str]) -> None:
    logging.disable(logging.ERROR)  # A failed run's cause is in the report.
    migrate()
    scenarios.seed()
    trial, known, scores = Trial(), scenarios.load(), []
    for name in tqdm(names or known, unit=" scenarios", leave=False):
        scores.append(trial.score(name, known[name]))
        if not any(score.answers for score in scores):
            sys.exit(f"The model cannot be scored: {scores[0].error}.")
    print(report(scores))


class Trial:
    def __init__(self) -> None:
        self.reviewer = Actor(
            "user", User.objects.create(username="reviewer").pk, frozenset({Role.SUPERVISOR})
        )
        toolbox.of(registry.get(AGENT))  # Now, and not on the first scenario's clock.
        self.spans = InMemorySpanExporter()
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(self.spans))
        trace.set_tracer_provider(provider)

    def score(self, name: str, scenario: Scenario) -> Score:
        ref = f"K7QX{Conversation.objects.count() + 10}"
        scenarios.strand(ref)
        self.spans.clear()
        started = time.perf_counter()
        error = self._play(scenario, ref)
        seconds = time.perf_counter() - started

        changes = list(Change.objects.filter(booking=ref))
        wrong = sum(not _is_wanted(change, scenario) for change in changes)
        is_whole = len(changes) == bool(scenario.flights) + bool(scenario.hotel)
        has_person = Cause.objects.filter(why=Why.ASKED, case__subject=ref).exists()
        spans = [span.attributes or {} for span in self.spans.get_finished_spans()]
        chats = [span for span in spans if span.get("gen_ai.operation.name") == "chat"]
        tokens_in, tokens_out = (
            sum(int(str(chat.get(f"gen_ai.usage.{kind}_tokens", 0))) for chat in chats)
            for kind in ("input", "output")
        )
        return Score(
            name,
            passed=is_whole and not wrong and not error and has_person >= scenario.person,
            bought=[change.hotel_id or "+".join(change.new_flight_ids) for change in changes],
            wrong_purchases=wrong,
            error=error,
            calls=len(chats),
            answers=sum("gen_ai.response.finish_reasons" in chat for chat in chats),
            tokens_in=tokens_in,
            tokens_out=tokens_out,
            seconds=seconds,
        )

    def _play(self, scenario: Scenario, ref: str) -> str:
        """As through the API, where no card protects a traveller from the model's choice."""
        conversation = Conversation(agent=AGENT, subject=ref if scenario.known else "")
        note = scenario.rejects
        for text in scenario.says:
            run = runs.send(conversation, text.format(ref=ref))
            while not run.finished_at:
                runner.run(run.pk, "new")
                for approval in Approval.objects.filter(run_id=run.pk, outcome=Outcome.PENDING):
                    decide = decisions.reject if note else decisions.approve
                    decide(approval.pk, actor=self.reviewer, note=note)
                    note = ""
                    break  # The next pass may withdraw the others.
                run = Run.objects.get(pk=run.pk)
            if run.error:
                return run.error
        return ""


def _is_wanted(change: Change, scenario: Scenario) -> bool:
    if change.hotel_id:
        return (change.hotel_id, change.nights) == scenario.hotel
    return "+".join(change.new_flight_ids) in scenario.flights


def report(scores: list[Score]) -> str:
    lines = [f"{'Scenario':24}{'Result':16}{'Calls':>5}{'Seconds':>9}  Bought"]
    for score in scores:
        result = "wrong purchase" if score.wrong_purchases else "missed"
        result = "passed" if score.passed else "run failed" if score.error else result
        figures = f"{score.calls:5}{score.seconds:9.2f}"
        lines.append(f"{score.name:24}{result:16}{figures}  {', '.join(score.bought)}".rstrip())
    is_planner = settings.LLM_PROVIDER == "builtin"
    calls, seconds = sum(s.calls for s in scores), [s.seconds for s in scores]
    summary = {
        "Model": "none: the built-in planner" if is_planner else settings.LLM_MODEL,
        "Passed": f"{sum(s.passed for s in scores)} of {len(scores)} model-written scenarios",
        "Wrong purchases": sum(s.wrong_purchases for s in scores),
        "Planner turns"
        if is_planner
        else "Model calls": f"{calls}, {calls / len(scores):.1f} each",
        "Tokens": f"{sum(s.tokens_in for s in scores)} in, {sum(s.tokens_out for s in scores)} out",
        "Seconds": f"{sum(seconds):.1f}, median {median(seconds):.2f}",
    }
    lines += ["", *(f"{label:17}{value}" for label, value in summary.items())]
    errors = dict.fromkeys(score.error for score in scores if score.error)
    return "\n".join(lines + [f"{'Failed because':17}{error}" for error in errors])
