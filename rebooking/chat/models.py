from django.db import models


class Tally(models.Model):
    """Failed sign-ins that have an address, a reference, or both in common."""

    key = models.CharField(primary_key=True, max_length=64, help_text="A keyed hash of them.")
    failures = models.PositiveIntegerField(default=0)
    ends_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.failures} until {self.ends_at}"
