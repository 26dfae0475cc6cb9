"""Knowing an answer that cannot be used, and asking again in a form that a weak model can meet."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agent.errors import ModelFailed
from agent.llm.prompts import ASK_FOR_PERSON, Completion, Prompt, Proposal, Turn
from approvals.validation import json_object

NOTHING = "do_nothing"
FROM_MENU = "(Chosen from a list of actions.)"
REMINDER_LENGTH = 500
MARKUP = re.compile(
    r"""<[|｜]|</?(?:tool|function|invoke|param|arg)|\[TOOL|```|\{\s*["']?\w+["']?\s*:|\w\(\w+="""
    r"|\A\W*+(?:null|none)?\W*+\Z",
    re.IGNORECASE,
)


class Unusable(ModelFailed):
    def __init__(self, fault: str) -> None:
        advice = "score it with `evaluate`, or set LLM_MODEL to another"
        super().__init__(f"the model gave no usable answer ({fault}); {advice}", fault)


def check_words(prompt: Prompt, completion: Completion) -> None:
    """For an answer with no whole call. Raises `Unusable` unless it is plain words."""
    if completion.finish_reason == "length":
        raise Unusable("cut_off")
    if not completion.text.strip():
        raise Unusable("empty_response")
    names = [n for tool in prompt.tools for n in (tool.name, *tool.schema.get("properties", ()))]
    leaks = any("_" in name and name in completion.text for name in names)
    if leaks or MARKUP.search(completion.text):
        raise Unusable("call_in_text")


class Menu:
    """Every action that is valid now. The server's grammar lets a model name only one of them."""

    def __init__(self, choices: Sequence[Proposal]) -> None:
        self._actions: dict[str, list[Proposal]] = {}
        for choice in [*choices, Proposal(ASK_FOR_PERSON.name, {})]:
            values = choice.arguments.values() if isinstance(choice.arguments, dict) else ()
            self._actions[" ".join([choice.tool, *map(str, values)])] = [choice]
        self._actions[NOTHING] = []

    def offered_in(self, prompt: Prompt) -> Prompt:
        # A weak model has lost sight of the request by now, behind the tools' results.
        said = next(turn.text for turn in reversed(prompt.turns) if turn.role == "user")
        question = (
            f'Answer in JSON, as {{"action": "..."}}, with one of: {", ".join(self._actions)}.\n'
            f"Choose the action that does what I asked for: {said[:REMINDER_LENGTH]}"
        )
        schema = {
            "type": "object",
            "properties": {"action": {"type": "string", "enum": list(self._actions)}},
            "required": ["action"],
            "additionalProperties": False,
        }
        return replace(prompt, turns=[*prompt.turns, Turn("user", question)], schema=schema)

    def chosen(self, completion: Completion) -> Completion | None:
        """A server that ignores the schema may answer with a call after all, which will do."""
        if completion.calls and completion.finish_reason != "length":
            return completion
        calls = self._actions.get(str((json_object(completion.text) or {}).get("action")))
        if calls is None:
            return None
        text = FROM_MENU if calls else ""
        return replace(completion, text=text, calls=calls, additions=None, from_menu=True)
