"""Open pages hear that something changed, and fetch it through a view that checks access."""
