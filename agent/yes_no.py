"""Telling a plain yes, no or cancel from everything else."""

import re

_POLITE = r"please|pls|plz|thanks|thank you|thx"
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
    r"(?:(?:oops|sorry|no|wait|actually|wrong one) )*"
    r"(?:(?:(?:i (?:want|need|would like)|i'd like) to |just )?(?:cancel|withdraw|undo|stop)"
    r"|(?:don't|dont|do not) book)"
    r"(?: (?:it|that|this)(?: one)?| (?:(?:the|my|our|this|that) )?(?:{names})(?: request)?)?"
    r"(?: now)?"
)
_STOPPING = r"cancel|withdraw|undo|stop|request|wrong one|oops|don.?t|do not"
_NOTED = r"ok|okay|fine|great|good|thanks|thank you|thx"


def is_yes(text: str) -> bool:
    return _is_only(_YES, text)


def is_no(text: str) -> bool:
    return _is_only(_NO, text)


def is_noted(text: str) -> bool:
    return _is_only(_NOTED, text) and "please" not in text.lower()


def speaks_of_cancelling(text: str) -> bool:
    return bool(re.search(r"(?i)\b(?:cancel|withdraw|undo|wrong one|changed my mind)\b", text))


def echoes(text: str, tool: str) -> bool:
    """Its only word for stopping is what the tool does: "cancel it", said of `cancel_order`."""
    said = set(re.findall(rf"\b(?:{_STOPPING})\b", text.lower()))
    return bool(said) and all(word in tool.lower() for word in said)


def calls_off(text: str, nouns: str = "") -> bool:
    """Some part of it plainly says to cancel, and the rest sets no condition and asks nothing.

    It may say what to cancel only as "the request", or by one of `nouns`, which is a pattern.
    """
    if re.search(r"(?i)\?|\b(?:if|unless|otherwise|or)\b", text):
        return False
    cancel = _CANCEL.format(names=f"request|{nouns or 'request'}")
    return any(_is_only(cancel, part) for part in re.split(r"(?i)[.,!;\n]|(?=\bplease )", text))


def _is_only(phrases: str, text: str) -> bool:
    words = " ".join(re.sub(r"[.,!]", " ", text.lower().replace("’", "'")).split())
    pattern = rf"(?:(?:{_POLITE}) )?(?:{phrases})(?: (?:{phrases}|{_POLITE})){{0,3}}"
    return bool(re.fullmatch(pattern, words))
