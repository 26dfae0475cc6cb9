"""Asking a model: providers, retries, concurrency and trimming."""
