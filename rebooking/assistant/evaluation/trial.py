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
    is_served: bool | None
    """None if it orders nothing."""
    has_topic: bool | None
    """None if it names no right topic."""
    bought: list[str]
    wrong_purchases: int
    error: str
    calls: int
    answers: int
    tokens_in: int
    tokens_out: int
    seconds: float


def main(sets: list[str], names: list[str], totals: bool) -> None:
    logging.disable(logging.ERROR)  # A failed run's cause is in the report.
    migrate()
    scenarios.seed()
    trial, reports, answers = Trial(), [], 0
    for title in sets:
        known, scores = scenarios.load(title), []
        chosen = [name for name in names or known if name in known]
        for name in tqdm(chosen, unit=" scenarios", leave=False, disable=None):
            scores.append(trial.score(name, known[name]))
            if not (answers := answers + scores[-1].answers):
                sys.exit(f"The model cannot be scored: {scores[0].error}.")
        if scores:
            reports += (
                [summary(title, scores)] if totals else [table(scores), summary(title, scores)]
            )
    print("\n\n".join(reports))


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
        run = self._play(scenario, ref)
        seconds = time.perf_counter() - started

        changes = list(Change.objects.filter(booking=ref).order_by("pk"))
        wrong = sum(not _is_wanted(change, scenario) for change in changes)
        is_right = _is_whole(changes, scenario) and not wrong and not run.error
        has_topic = None
        if scenario.topics is not None:
            has_topic = run.topics[0] in scenario.topics if run.topics else not scenario.topics
        has_person = Cause.objects.filter(why=Why.ASKED, case__subject=ref).exists()
        spans = [span.attributes or {} for span in self.spans.get_finished_spans()]
        chats = [span for span in spans if span.get("gen_ai.operation.name") == "chat"]
        tokens_in, tokens_out = (
            sum(int(str(chat.get(f"gen_ai.usage.{kind}_tokens", 0))) for chat in chats)
            for kind in ("input", "output")
        )
        return Score(
            name,
            passed=is_right and has_topic is not False and has_person >= scenario.person,
            is_served=is_right if scenario.is_order else None,
            has_topic=has_topic,
            bought=list(map(_name, changes)),
            wrong_purchases=wrong,
            error=run.error,
            calls=len(chats),
            answers=sum("gen_ai.response.finish_reasons" in chat for chat in chats),
            tokens_in=tokens_in,
            tokens_out=tokens_out,
            seconds=seconds,
        )

    def _play(self, scenario: Scenario, ref: str) -> Run:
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
                break
        return run


def _is_wanted(change: Change, scenario: Scenario) -> bool:
    match change.kind:
        case Change.Kind.HOTEL:
            return (change.hotel_id, change.nights) == scenario.hotel
        case Change.Kind.HOTEL_CANCELLED:
            return scenario.cancels_hotel
        case Change.Kind.REFUND:
            return scenario.refund
        case _:
            return _name(change) in scenario.flights + scenario.earlier


def _is_whole(changes: list[Change], scenario: Scenario) -> bool:
    """Each thing was done once, and the booking ends on a right flight."""
    flights = [_name(change) for change in changes if change.kind == Change.Kind.REBOOKING]
    others = bool(scenario.hotel) + scenario.cancels_hotel + scenario.refund
    ends_well = not scenario.flights or (bool(flights) and flights[-1] in scenario.flights)
    is_once = len(flights) <= 1 + len(scenario.earlier)
    return ends_well and is_once and len(changes) - len(flights) == others


def _name(change: Change) -> str:
    if change.kind == Change.Kind.HOTEL:
        return str(change.hotel_id)
    return "+".join(change.new_flight_ids) or change.kind


def table(scores: list[Score]) -> str:
    lines = [f"{'Scenario':24}{'Result':16}{'Calls':>5}{'Seconds':>9}  Bought"]
    for score in scores:
        result = "wrong topic" if score.has_topic is False else "missed"
        result = "wrong purchase" if score.wrong_purchases else result
        result = "passed" if score.passed else "run failed" if score.error else result
        figures = f"{score.calls:5}{score.seconds:9.2f}"
        lines.append(f"{score.name:24}{result:16}{figures}  {', '.join(score.bought)}".rstrip())
    return "\n".join(lines)


def summary(title: str, scores: list[Score]) -> str:
    is_planner = settings.LLM_PROVIDER == "builtin"
    calls, seconds = sum(s.calls for s in scores), [s.seconds for s in scores]
    totals = {
        "Set": title,
        "Model": "none: the built-in planner" if is_planner else settings.LLM_MODEL,
        "Passed": f"{sum(s.passed for s in scores)} of {len(scores)} model-written scenarios",
        "Right topic": _share([s.has_topic for s in scores]),
        "Orders served": _share([s.is_served for s in scores]),
        "Wrong purchases": sum(s.wrong_purchases for s in scores),
        "Planner turns"
        if is_planner
        else "Model calls": f"{calls}, {calls / len(scores):.1f} each",
        "Tokens": f"{sum(s.tokens_in for s in scores)} in, {sum(s.tokens_out for s in scores)} out",
        "Seconds": f"{sum(seconds):.1f}, median {median(seconds):.2f}",
    }
    lines = [f"{label:17}{value}" for label, value in totals.items()]
    errors = dict.fromkeys(score.error for score in scores if score.error)
    return "\n".join(lines + [f"{'Failed because':17}{error}" for error in errors])


def _share(results: list[bool | None]) -> str:
    judged = [result for result in results if result is not None]
    return (
        f"{sum(judged)} of {len(judged)}, {sum(judged) / len(judged):.0%}"
        if judged
        else "none to judge"
    )
