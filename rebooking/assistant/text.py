"""A message as plain, well-spelled words, and the phrases of words.toml to look for in it."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path

from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import OSA

WORDS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
SPELLINGS: dict[str, str] = {
    short: full for full, shorts in WORDS["spellings"].items() for short in shorts
}
SPELLING = re.compile(rf"(?<!\S)(?:{'|'.join(sorted(SPELLINGS, key=len, reverse=True))})(?!\S)")
TOKEN = re.compile(r"\d\d?[:.]\d\d(?:[ap]m)?\b|\w{1,12}(?:[-+]\w*\d\w*)+|\w+|[.,!?]")
TIDYING = [
    (re.compile(r"https?://\S+|(?<!\w)@\w+|:[a-z_]+:"), ""),
    (re.compile(r"(?<=\d) ?([ap])\.?m\b"), r"\1m"),
    (re.compile(r"'ll\b"), " will"),
    (re.compile(r"'re\b"), " are"),
    (re.compile(r"['`]"), ""),
    (re.compile(r"[;()]|: | -+ |\.\.+"), " , "),
    (re.compile(r"&"), " and "),
    (re.compile(r"\$+(?![$\d])"), " money "),
]
OWN_WORDS = frozenset(re.findall(r"[a-z]+", str(WORDS)))


def plain(text: str) -> str:
    return " ".join(anyascii(text).lower().replace("\n", ". ").split())


def tidy(text: str) -> str:
    """Words and stops, one space apart, with short forms written out."""
    text = plain(text)
    for pattern, replacement in TIDYING:
        text = pattern.sub(replacement, text)
    text = SPELLING.sub(lambda short: SPELLINGS[short[0]], " ".join(TOKEN.findall(text)))
    return " ".join(text.split())


@lru_cache(maxsize=4096)
def spelled(word: str, known: frozenset[str]) -> str:
    """The known word that this is a slip for. A short word has too many real neighbours."""
    if len(word) < 4 or word in known or word.removesuffix("s") in known or not word.isalpha():
        return word
    slips = 1 if len(word) < 9 else 2
    near = process.extract(
        word, _by_initial(known).get(word[0], []), scorer=OSA.distance, score_cutoff=slips
    )
    for other, *_ in near:
        if len(word) > 5 or sorted(other) == sorted(word) or len(other) > len(word) > 4:
            return SPELLINGS.get(other, other)
    return word


@cache
def _by_initial(known: frozenset[str]) -> dict[str, list[str]]:
    return {letter: sorted(w for w in known if w[0] == letter) for letter in {w[0] for w in known}}


@cache
def phrases(*names: str) -> re.Pattern[str]:
    """Finds the longest phrase of those lists, with the space after it."""
    listed = [phrase for name in names for phrase in WORDS["phrases"][name]]
    listed.sort(key=lambda phrase: -phrase.count(" "))
    patterns = ("".join(map(_word, phrase.split())) for phrase in listed)
    return re.compile(rf"(?<!\S)(?:{'|'.join(patterns)})")


def _word(choices: str) -> str:
    start, end = "^" * choices.startswith("^"), choices[-1] * (choices[-1] in "?$")
    return f"{start}(?:(?:{choices.strip('^?$')}) ){end}"


def has(text: str, *names: str) -> bool:
    return bool(phrases(*names).search(f"{text} "))


def without(text: str, *names: str) -> str:
    return phrases(*names).sub("", f"{text} ").strip()
