"""Exporting spans, metrics and logs. `agent` and `approvals` make theirs with the API alone."""
