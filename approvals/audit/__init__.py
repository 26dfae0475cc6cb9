"""The audit log. `writing.py` signs entries, and `chain.py` links and verifies them."""

from approvals.audit.reading import about, current_subject, parsed, values_of
from approvals.audit.writing import detail_digest, record, sign, signature

__all__ = [
    "about",
    "current_subject",
    "detail_digest",
    "parsed",
    "record",
    "sign",
    "signature",
    "values_of",
]
