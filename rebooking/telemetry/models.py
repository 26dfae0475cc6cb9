from django.db import models
from django.utils import timezone


class Pulse(models.Model):
    """When something that any process may do was last done."""

    name = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name
