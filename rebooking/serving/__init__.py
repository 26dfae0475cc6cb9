"""The processes that serve pages and do the background work."""
