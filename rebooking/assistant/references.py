"""Finding a booking's reference in free text."""

import re


def find(text: str) -> list[str]:
    """What may be a booking reference, likeliest first."""
    ranked = []
    for found in re.finditer(r"(?<![\w-])[A-Za-z0-9][A-Za-z0-9-]{2,30}[A-Za-z0-9](?![\w-])", text):
        word, before = found.group(), text[max(found.start() - 30, 0) : found.start()].lower()
        cued = re.search(r"(?:booking|ref|reference|pnr|locator|code|number)\W*(?:is\W+)?$", before)
        stands_out = bool(cued) or word == text.strip(" .!\n")
        has_digit, is_six = any(map(str.isdigit, word)), len(word) == 6 and word.isalnum()
        if has_digit:
            fits = stands_out or not re.fullmatch(r"[\d-]+(?:[ap]m|th|-nights?)?", word)
        else:
            fits = word.isupper() and (is_six or stands_out)
            fits |= is_six and stands_out and word.lower() not in ("number", "please", "thanks")
        if fits:
            is_flight = bool(re.search(r"(?:flight|\bon|\bto)\W*$", before))
            ranked.append((not cued, is_flight, not has_digit, found.start(), word.upper()))
    return list(dict.fromkeys(word for *_, word in sorted(ranked)))
