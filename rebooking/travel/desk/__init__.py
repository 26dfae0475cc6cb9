"""The airline at the desk."""
