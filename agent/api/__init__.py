"""The HTTP calls for runs, and the OpenAI Responses protocol."""
