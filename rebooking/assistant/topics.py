"""What a message is about, found from the example phrases in TOPICS_FILE."""

import re
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from rebooking.assistant import text

PACKAGED = Path(__file__).with_suffix(".toml")
ACTED_ON = ("flight", "hotel", "refund", "status", "person")
"""Code answers these, so they need no text, and a file that leaves one out gets the packaged."""
HINT = 0.3
"""What a hint scores. A phrase scores 1, and a quarter more for each further word."""
GAP = 2
SKIPPED = {"a", "an", "the", "some", "any", "please", "just"}


class Topic(BaseModel, extra="forbid", str_strip_whitespace=True):
    phrases: list[Annotated[str, Field(pattern=r"\w")]] = Field(min_length=1)
    hints: list[str] = []
    weight: float = Field(1, gt=0, le=10)
    answer: str = Field("", max_length=2000)
    hand_over: bool = False


class Phrase(NamedTuple):
    topic: str
    words: list[set[str]]
    is_hint: bool


class Topics(dict[str, Topic]):
    def __init__(self, topics: dict[str, Topic]) -> None:
        super().__init__(topics)
        self._starting_with: dict[str, list[Phrase]] = defaultdict(list)
        known = set(text.OWN_WORDS)
        for name, topic in topics.items():
            for phrase in (*topic.phrases, *topic.hints):
                known.update(re.findall(r"[a-z]+", text.plain(phrase)))
                words = _choices(phrase)
                for first in words[0] if words else ():
                    self._starting_with[first].append(Phrase(name, words, phrase in topic.hints))
        self.known = frozenset(known)

    def scores(self, message: str) -> dict[str, float]:
        """For a tidy message. Longer phrases go first, and each word counts for one topic."""
        words = _stems(message)
        found = [
            (phrase, places)
            for at, word in enumerate(words)
            for phrase in self._starting_with.get(word, ())
            if (places := _places(phrase, words, at))
        ]
        found.sort(key=lambda match: (match[0].is_hint, -len(match[1]), -self._worth(match[0])))
        scores: dict[str, float] = {}
        taken: set[int] = set()
        for phrase, places in found:
            if taken.isdisjoint(places):
                taken.update(places)
                worth = self._worth(phrase)
                more = worth / 10 if phrase.topic in scores else worth
                scores[phrase.topic] = scores.get(phrase.topic, 0) + more
        return scores

    def _worth(self, phrase: Phrase) -> float:
        return self[phrase.topic].weight * (HINT if phrase.is_hint else (3 + len(phrase.words)) / 4)


def _choices(phrase: str) -> list[set[str]]:
    """For each word of a phrase, what may stand there."""
    words: list[set[str]] = []
    for part in re.split(r"(\S*\|\S*)", phrase):
        if "|" in part:
            words.append({stem for one in part.split("|") for stem in _stems(text.tidy(one))[:1]})
        else:
            words += [{stem} for stem in _stems(text.tidy(part)) if stem.isalnum()]
    return [choices for choices in words if choices]


def _stems(tidy: str) -> list[str]:
    words = (word for word in tidy.split() if word not in SKIPPED)
    return [word.removesuffix("s") if len(word) > 3 else word for word in words]


def _places(phrase: Phrase, words: list[str], start: int) -> list[int]:
    places = [start]
    for choices in phrase.words[1:]:
        ahead = enumerate(words[places[-1] + 1 : places[-1] + 2 + GAP], places[-1] + 1)
        at = next((at for at, word in ahead if word in choices or word in ".!?"), None)
        if at is None or words[at] not in choices:
            return []
        places.append(at)
    return places


def current() -> Topics:
    """Raises `ImproperlyConfigured`."""
    return _load(Path(settings.TOPICS_FILE or PACKAGED))


@cache
def _load(path: Path) -> Topics:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        topics = TypeAdapter(dict[str, Topic]).validate_python(tables)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise ImproperlyConfigured(f"TOPICS_FILE {path}: {'; '.join(faults)}") from None
    except (OSError, ValueError) as error:
        raise ImproperlyConfigured(f"TOPICS_FILE {path} is not TOML in UTF-8: {error}") from None
    for name, topic in topics.items():
        if not (name in ACTED_ON or topic.answer or topic.hand_over):
            raise ImproperlyConfigured(f"TOPICS_FILE {path}: {name} needs an answer or hand_over.")
    return Topics(topics | {name: _load(PACKAGED)[name] for name in ACTED_ON if name not in topics})
