"""The project's user model, which need not be Django's own."""

from typing import TYPE_CHECKING

from django.contrib.auth import get_user_model

if TYPE_CHECKING:
    from django.contrib.auth.models import User
else:
    User = get_user_model()

__all__ = ["USERNAME", "User"]

USERNAME: str = User.USERNAME_FIELD
"""The field that people sign in with."""
