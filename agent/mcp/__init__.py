"""Tool servers, and the agents that are declared on them."""
