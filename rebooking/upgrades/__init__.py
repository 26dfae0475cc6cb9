"""Apps that only hand the tables of earlier releases over to `approvals`."""
