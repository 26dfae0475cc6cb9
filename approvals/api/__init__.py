"""The HTTP calls for requests, controls and programs that ask the gate."""
