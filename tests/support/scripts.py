from collections import deque

from agent.llm.prompts import Completion, Proposal


def call(tool, arguments=None, **named):
    return Proposal(tool, named or arguments)


def rebook(flight_id, **more):
    return call("rebook", flight_id=flight_id, **more)


def add_hotel(hotel_id, **more):
    return call("add_hotel", hotel_id=hotel_id, **more)


class ScriptedModel:
    """Each step is words, a call, a list of calls, an exception, or a function of the prompt."""

    name = "scripted"
    model = "script"
    address = None

    def __init__(self):
        self.steps = deque()
        self.afterwards = "That is all."
        self.prompts = []

    def will(self, *steps):
        self.steps = deque(steps)

    def complete(self, prompt, seconds):
        self.prompts.append(prompt)
        step = self.steps.popleft() if self.steps else self.afterwards
        if callable(step):
            step = step(prompt)
        if isinstance(step, BaseException):
            raise step
        if isinstance(step, str):
            return Completion(step)
        return Completion(calls=step if isinstance(step, list) else [step])

    @property
    def results(self):
        """Every earlier call and its result, as the model last saw them."""
        return [exchange for turn in self.prompts[-1].turns for exchange in turn.calls]
