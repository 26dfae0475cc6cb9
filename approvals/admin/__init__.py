"""The admin site. `apps.py` gives it the audit log and the people."""
