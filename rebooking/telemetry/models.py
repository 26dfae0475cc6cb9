from django.db import models
from django.utils import timezone


class Pulse(models.Model):
    """When something that any process may do was last done."""

    name = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def note(name: str) -> None:
        """One statement, since several processes may be the first at once."""
        Pulse.objects.bulk_create(
            [Pulse(name)], update_conflicts=True, update_fields=["at"], unique_fields=["name"]
        )
