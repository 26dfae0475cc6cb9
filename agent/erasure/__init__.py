"""Erasing what is personal about any agent's subjects. What was spent, and on whose word, stays."""
