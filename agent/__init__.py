"""Conversations and durable runs. Knows models and tools, and nothing of flights."""
