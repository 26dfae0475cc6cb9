"""The site's own admin: accounts with their rights, failed sign-ins, and entry for auditors."""
