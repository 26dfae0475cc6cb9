"""The gate as an MCP server: a person in front of the tools of a client that we did not write."""
