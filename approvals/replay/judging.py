"""Giving each past request the verdict of a draft, with the spending that the draft would allow."""

import re
from datetime import UTC, date, datetime, time
from functools import cache, partial

from approvals import erasure, policy, verdicts
from approvals.gate import REVISED
from approvals.models import Outcome, PolicyChange
from approvals.models.gate import EVER
from approvals.policy import Policy
from approvals.quotes import Quote
from approvals.replay import past
from approvals.replay.drafts import Draft
from approvals.replay.past import Request
from approvals.replay.report import Report, Way
from approvals.replay.world import World
from approvals.verdicts import Standing

BEYOND_POLICY = {*REVISED, "in_doubt", "cap"}
"""Rules that stop a call under any policy."""
PRICING = ("amount_argument", "amount_scale", "currency_argument")
ANONYMOUS = re.compile(erasure.ANONYMOUS)


def replay(draft: Draft, since: date | None = None) -> Report:
    """What came before `since` counts as it really went."""
    start = datetime.combine(since, time.min, UTC) if since else EVER
    report, world, given_back = Report(), World(), past.given_back(list(draft))
    is_repriced = cache(partial(_is_repriced, draft))
    for request in past.requests(list(draft), start):
        rules, standing = draft[request.agent], world.standing(request)
        was = now = _way(request.rule, request.needs_two)
        if request.at < start or ANONYMOUS.match(request.subject):
            report.erased += request.at >= start
            if request.counted:
                world.spend(request, rules, request.counted)
        else:
            quote = _quote(
                request, rules, is_repriced(request.agent, request.tool, request.policy_version)
            )
            now = _judge(request, rules, quote, standing)
            report.requests += 1
            if now != was:
                _note(
                    report, request._replace(amount=quote.amount, currency=quote.currency), was, now
                )
            if now == Way.THROUGH and quote.amount and rules.tool(request.tool).effect == "spend":
                ended = given_back.get(request.pk) if request.pk else None
                kept = min(request.counted, quote.amount) if ended else quote.amount
                world.spend(request, rules, kept)
                if ended:
                    world.spend(request, rules, quote.amount - kept, until=ended)
        if request.outcome == Outcome.REJECTED and now in (Way.ONE, Way.TWO):
            world.reject(request)
    return report


def _quote(request: Request, rules: Policy, is_repriced: bool) -> Quote:
    quote = Quote(
        subject=request.subject,
        amount=None if is_repriced else request.amount,
        currency=request.currency,
        facts=request.facts,
        concern=request.concern,
        evidence={},
        replaces=[],
    )
    return rules.tool(request.tool).priced(request.arguments, quote)


def _is_repriced(draft: Draft, agent: str, tool: str, version: str) -> bool:
    """Whether its stored amount was read from its arguments, in another way than the draft's."""
    then = PolicyChange.objects.filter(version=version).values_list("keys", flat=True).first() or {}
    keys = [f"tools.{policy.toml_key(tool)}.{key}" for key in PRICING]
    return keys[0] in then and any(then.get(key) != draft[agent].flattened.get(key) for key in keys)


def _judge(request: Request, rules: Policy, quote: Quote, standing: Standing) -> Way:
    stop = next(verdicts.stops(rules, request.tool, request.arguments, quote, standing), None)
    if not stop and request.rule not in BEYOND_POLICY:
        return Way.THROUGH
    return _way(stop[0] if stop else request.rule, verdicts.needs_two(rules, request.tool, quote))


def _way(rule: str, needs_two: bool) -> Way:
    if rule in verdicts.CLEARED:
        return Way.THROUGH
    if rule == verdicts.DENIED:
        return Way.DENIED
    return Way.TWO if needs_two else Way.ONE


def _note(report: Report, request: Request, was: Way, now: Way) -> None:
    report.moves[was, now].add(request)
    if was == Way.THROUGH:
        report.stopped.add(request)
    elif now == Way.THROUGH:
        report.through.add(request)
        if request.outcome == Outcome.REJECTED:
            report.rejected.add(request, keeps_all=True)
