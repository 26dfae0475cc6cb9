"""The admin site, its audit log and its people. `apps.py` puts them together."""
