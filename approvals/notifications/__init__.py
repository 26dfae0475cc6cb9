"""Telling people and programs: stored with the change, sent in the background, at least once."""
