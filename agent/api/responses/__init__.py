"""The OpenAI Responses protocol. A response is a view of a run, and stores nothing of its own."""

from agent.api.responses.views import router

__all__ = ["router"]
