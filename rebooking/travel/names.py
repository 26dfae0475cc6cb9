"""References and surnames, as people type them."""

from unicodedata import normalize

from anyascii import anyascii


def reference(text: str) -> str:
    return text.strip().upper()


def as_issued(key: str) -> str:
    """The airline's reference for a booking, even for one that is retired under another key."""
    return key.partition(" ")[0]


def retired_key(ref: str, number: int) -> str:
    return f"{ref} (earlier {number})"


def same_surname(typed: str, stored: str) -> bool:
    """Whatever the case, accents, spaces, hyphens or apostrophes."""
    return bool(_spellings(typed) & _spellings(stored))


def searchable(name: str) -> str:
    """Its spellings in plain letters, in which any `search_term` for a part of it is found."""
    return " ".join(sorted(_spellings(name)))


def search_term(typed: str) -> str:
    return min(_spellings(typed), key=len, default=typed)


# Passports and tickets spell these letters out, so Müller is MULLER and MUELLER alike.
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


def _spellings(name: str) -> set[str]:
    name = normalize("NFC", name).lower()
    forms = (anyascii(form).lower() for form in (name, name.translate(_SPELT_OUT)))
    return {"".join(filter(str.isalnum, form)) for form in forms} - {""}
