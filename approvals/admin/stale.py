"""Refusing a save from a page that was opened before its record last changed.

The page carries the values that it showed, and a save compares them with the record under a lock.
No version number is kept, so a change counts whoever made it: a person, an import or a command.
"""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.text import capfirst

Values = dict[str, list[str]]
PAGE = "approvals/admin/change_form.html"


class NeverRefilled(admin.ModelAdmin[Any]):
    """After Back or a reload, the browser does not put old ticks and values in the page."""

    class Media:
        js = [forms.Script("approvals/admin/forms.js", type="module")]


class FreshForm(forms.ModelForm[Any]):
    """`PAGE` puts `shown` in the page."""

    also_watched: list[str] = []
    """Fields of the record that the form does not edit, but which give its values their meaning."""

    @property
    def shown(self) -> str:
        return json.dumps(self._stored)

    @cached_property
    def _stored(self) -> Values:
        edited = {f.name: f.field.prepare_value(f.initial) for f in self if not f.field.disabled}
        others = {name: getattr(self.instance, name) for name in self.also_watched}
        return {name: _texts(value) for name, value in (edited | others).items()}

    def full_clean(self) -> None:
        changes = (
            list(self._catch_up()) if self.is_bound and not self.instance._state.adding else []
        )
        super().full_clean()
        if changes:
            advice = (
                "Nothing was saved, because this record changed after you opened the page. "
                "What you typed is kept, and the rest is up to date. Check it, and save again."
            )
            self.add_error(None, forms.ValidationError([advice, *changes]))

    def _catch_up(self) -> Iterator[str]:
        """Says what changed, and puts each new value in the form unless something was typed."""
        assert isinstance(self.data, QueryDict)
        self.data = data = self.data.copy()
        shown = _read(data.get("shown", ""))
        for name, now in self._stored.items():
            before = shown.get(name)
            typed = _texts(self[name].data) if name in self.fields else before
            if now in (before, typed):
                continue
            if typed == before:
                data.setlist(name, now)
            was = "" if before is None else f" It was {self._words(name, before)}."
            yield f"{self._label(name)} is now {self._words(name, now)}.{was}"

    def _label(self, name: str) -> str:
        if name in self.fields:
            return str(self[name].label)
        return str(capfirst(self.instance._meta.get_field(name).verbose_name))

    def _words(self, name: str, texts: list[str]) -> str:
        field = self.fields.get(name)
        if isinstance(field, forms.BooleanField):
            return "ticked" if texts == ["True"] else "not ticked"
        labels = {str(value): label for value, label in getattr(field, "choices", [])}
        return ", ".join(f"“{labels.get(text, text)}”" for text in texts) or "empty"


class LockingAdmin(NeverRefilled):
    """Nothing can change a record between a `FreshForm`'s check and its save."""

    change_form_template = PAGE

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        if request.method != "POST" or object_id is None:
            return super().changeform_view(request, object_id, form_url, extra_context)
        with transaction.atomic():
            self.lock(request, object_id)
            return super().changeform_view(request, object_id, form_url, extra_context)

    def lock(self, request: HttpRequest, object_id: str) -> None:
        if record := self.get_object(request, unquote(object_id)):
            list(self.model.objects.select_for_update(no_key=True).filter(pk=record.pk))


def _texts(value: object) -> list[str]:
    """A value as a browser sends it back."""
    values = value if isinstance(value, list) else [value]
    return sorted(str(item) for item in values if item not in (None, ""))


def _read(shown: str) -> Values:
    try:
        return {name: _texts(value) for name, value in json.loads(shown).items()}
    except (ValueError, AttributeError, RecursionError):
        return {}
