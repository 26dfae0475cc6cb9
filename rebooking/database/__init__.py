"""Settings for Django's own database backends, and the hooks that those settings name."""
