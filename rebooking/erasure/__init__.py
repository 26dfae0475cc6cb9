"""Erasing what is personal. What was spent, and on whose word, stays.

`gate.py` knows only approvals and their audit entries, and `conversations.py` only conversations.
`subjects.py` joins them, with the desk's cases, for any agent. `trips.py` adds the airline's part.
"""
