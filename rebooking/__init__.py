"""The site: travel records, pages, the HTTP API and commands."""
