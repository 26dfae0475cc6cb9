"""Roles, ceilings, tokens and signing in."""
