"""Telling a plain yes, no or cancel from everything else."""

import re

_POLITE = r"please|thanks|thank you|thx"
_YES = (
    r"yes|yeah|yep|yup|y|ok|okay|sure|fine|confirm|confirmed|i confirm|i agree|agreed|go ahead"
    r"|(?:book|do|take|confirm) (?:it|that|that one)(?: for (?:me|us))?|please do"
    r"|sounds good|that works|that's fine"
)
_NO = (
    r"no|nope|nah|n|cancel|cancel (?:it|that)|stop|never ?mind|not now|not yet|forget it"
    r"|(?:don't|dont|do not)(?: (?:book|do) (?:it|that))?"
)
_CANCEL = (
    r"(?:i (?:want|need|would like) to )?(?:cancel|withdraw|undo|stop)"
    r"(?: (?:it|that|this|(?:the|my|this|that) request))?"
    r"|(?:don't|dont|do not) book(?: (?:it|that|this))?"
)


def is_yes(text: str) -> bool:
    return _is_only(_YES, text)


def is_no(text: str) -> bool:
    return _is_only(_NO, text)


def calls_off(text: str) -> bool:
    """Some part of it plainly says to cancel, and the rest sets no condition and asks nothing."""
    if re.search(r"(?i)\?|\b(?:if|unless|otherwise|or)\b", text):
        return False
    return any(_is_only(_CANCEL, part) for part in re.split(r"(?i)[.,!;\n]|(?=\bplease )", text))


def _is_only(phrases: str, text: str) -> bool:
    words = " ".join(re.sub(r"[.,!]", " ", text.lower().replace("’", "'")).split())
    pattern = rf"(?:(?:{_POLITE}) )?(?:{phrases})(?: (?:{phrases}|{_POLITE})){{0,3}}"
    return bool(re.fullmatch(pattern, words))
