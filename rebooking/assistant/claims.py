"""Which of a model's words a traveller may read.

No list can know every way to say "booked". So the words that pass here are still shown only as
a quotation, under a statement from the records that nothing was changed.
"""

import re

from rebooking.assistant import particulars
from rebooking.assistant.text import plain

LENGTH = 1000
DONE = re.compile(
    r"\b(?:(?:re-?)?book(?:ed|ing you)|reserved|confirmed|ticketed|secured|purchased|approved"
    r"|arranged|moved|switched|changed|updated|added|issued|completed?|done|sorted|success\w*"
    r"|all set|good to go|taken care|confirmation|new (?:flight|seat|ticket|itinerary) is"
    r"|(?:you|we)(?:'re| are) (?:now )?(?:on|flying|staying)|i(?:'ve| have| just) (?!no\b))"
)
TENTATIVE = re.compile(r"\?|\b(?:can|could|would|may|if|options?|cancell?ed|delayed)\b")
PERSONAL = re.compile(r"\b(?:i|we|you|your|yours)\b")
ENGLISH = re.compile(
    r"the|and|you|your|you're|i'm|are|is|it|that|this|there|of|to|for|with|at|what|which|would"
    r"|can|not|please|sorry|flights?|hello|how|will|have|from|booking|leaves|welcome|help"
)


def is_claim(words: str) -> bool:
    """It says that something was done, or ties the reader to a flight without an if or a can."""
    text = plain(words)
    return bool(DONE.search(text)) or any(
        re.search(rf"\b(?:{particulars.CODE})", sentence)
        and PERSONAL.search(sentence)
        and not TENTATIVE.search(sentence)
        for sentence in re.findall(r"[^.!?]+[.!?]?", text)
    )


def may_be_quoted(words: str) -> bool:
    """Only English passes: we can check no other, and its reader may not follow our statement."""
    return len(words) <= LENGTH and is_english(words) and not is_claim(words)


def is_english(words: str) -> bool:
    sentences = [re.findall(r"[a-z']+", s) for s in re.split(r"[.!?]", plain(words))]
    judged = [s for s in sentences if len(s) > 2] or [[w for s in sentences for w in s]]
    return all(5 * sum(bool(ENGLISH.fullmatch(w)) for w in s) >= len(s) > 0 for s in judged)
