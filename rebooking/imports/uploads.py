"""The admin's upload page. Its reply is streamed, so that a long import shows its progress.

Nothing is kept between the preview and the import: the browser sends the file again, with the
preview's fingerprint. So any server can take either step, and no file is left lying about.
"""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from django import forms
from django.db import connection
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string

from approvals import spreadsheets
from approvals.actors import Actor
from approvals.errors import Invalid
from rebooking.imports import loading, tables
from rebooking.imports.kinds import Kind

logger = logging.getLogger(__name__)

TEMPLATE = "admin/travel/upload.html"
OUTCOME = "<!-- outcome -->"


class UploadForm(forms.Form):
    file = forms.FileField(widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"}))
    as_of = forms.CharField(
        required=False,
        help_text="Only if the file already counts what was sold here: up to when, "
        "as in 2027-01-31T18:05Z.",
    )
    date_order = forms.ChoiceField(
        required=False,
        choices={"": "As the file shows", "day-first": "31/01/2027", "month-first": "01/31/2027"},
    )
    encoding = forms.ChoiceField(
        required=False,
        choices={"": "UTF-8", "cp1252": "Windows, Western", "utf-16": "UTF-16 (Unicode Text)"},
        help_text="For CSV files.",
    )

    def __init__(self, kind: type[Kind], data: Any, files: Any) -> None:
        super().__init__(data, files, label_suffix="")
        for name in {"as_of", "date_order"} - set(kind.options):
            del self.fields[name]

    def clean_file(self) -> Any:
        file = self.cleaned_data["file"]
        try:
            tables.check_size(file.size)
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None
        return file


def page(request: HttpRequest, kind: type[Kind], context: dict[str, Any]) -> HttpResponseBase:
    form = UploadForm(kind, request.POST or None, request.FILES or None)
    limits = {"max_rows": f"{tables.MAX_ROWS:,}", "max_mb": tables.MAX_BYTES // 10**6}
    context = {**context, **limits, "form": form, "kind": kind(), "max_bytes": tables.MAX_BYTES}
    if not form.is_valid():
        return render(request, TEMPLATE, context, status=400 if form.is_bound else 200)

    content = form.cleaned_data.pop("file").read()
    options = loading.Options(**{name: text for name, text in form.cleaned_data.items() if text})
    actor, previewed = Actor.signed_in(request), request.POST.get("apply", "")
    context["was_previewed"] = bool(previewed)
    load = partial(loading.load, kind.name, content, options, actor=actor, previewed=previewed)
    whole = render_to_string(TEMPLATE, context, request)
    return spreadsheets.streamed(request, _pieces(whole, load, context), "text/html; charset=utf-8")


def _pieces(
    whole: str, load: Callable[..., loading.Report], context: dict[str, Any]
) -> Iterator[str]:
    before, after = whole.split(OUTCOME)
    yield before
    progress = {"done": 0, "total": 0}
    # On a thread of its own, an import finishes even if the browser goes away.
    pool = ThreadPoolExecutor(1, "upload")
    work = pool.submit(_outcome, load, lambda done, total: progress.update(done=done, total=total))
    pool.shutdown(wait=False)
    while not wait([work], timeout=0.5).done:
        yield render_to_string(f"{TEMPLATE}#progress", progress)
    yield render_to_string(f"{TEMPLATE}#outcome", context | work.result()) + after


def _outcome(load: Callable[..., loading.Report], progress: loading.Progress) -> dict[str, Any]:
    try:
        return {"report": load(progress=progress)}
    except Invalid as error:
        return {"faults": str(error).splitlines()}
    except Exception as error:  # The reply has begun, so it is too late for an error page.
        logger.error("An upload failed: %s", type(error).__qualname__)
        return {"faults": ["The server could not finish this. Try again."]}
    finally:
        connection.close()
