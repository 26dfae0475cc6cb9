from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from rebooking.sign_on.models import Identity


class SignOnBackend(ModelBackend):
    """Keeps the sessions of those who came through the provider. It accepts no password."""

    def authenticate(
        self,
        request: HttpRequest | None,
        username: str | None = None,
        password: str | None = None,
        **kwargs: Any,
    ) -> None:
        # A password given to such an account would let it in after the provider has shut it out.
        if Identity.objects.filter(user__username=username).exists():
            raise PermissionDenied
