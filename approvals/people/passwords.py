"""Changing one's own password, from the desk or the admin."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.views import PasswordChangeView
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse_lazy

from approvals import audit
from approvals.actors import Actor


class ChangePassword(PasswordChangeView):
    template_name = "approvals/password.html"
    success_url = reverse_lazy("desk:queue")

    def form_valid(self, form: Any) -> HttpResponse:
        user = form.save(commit=False)
        with transaction.atomic():
            # Hashing is slow, and the rest of the account may have changed meanwhile.
            user.save(update_fields=["password"])
            audit.record("password.changed", Actor.signed_in(self.request), data={"user": user.pk})
        update_session_auth_hash(self.request, user)
        messages.success(self.request, "Your password was changed.")
        return redirect(self.get_success_url())
