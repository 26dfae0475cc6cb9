"""The gate. Knows tools, amounts and subjects, and nothing of agents or flights.

Locks are taken in one order: the subject's budget, the supervisor's control, whatever signal
receivers lock (seats, then the run). The budget's lock guards all of its subject's approvals.
"""
