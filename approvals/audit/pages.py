"""The audit log's pages. They only read, and offer nothing else even to a superuser."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import URLPattern, path
from django.views.decorators.http import require_safe

from approvals import audit, policy
from approvals.audit import chain, export, keys
from approvals.audit.search import Search
from approvals.models import AuditDetail, AuditEntry
from approvals.money import money
from approvals.people.accounts import is_auditor
from approvals.people.users import USERNAME, User

PAGE = 50
TONES = {
    "pending": "warning",
    "approved": "success",
    "rejected": "error",
    "auto": "info",
    "denied": "error",
}


@dataclass(frozen=True)
class Line:
    """An entry as the pages show it."""

    entry: AuditEntry
    data: dict[str, Any]
    who: str
    whom: str
    has_earlier_key: bool

    @property
    def subject(self) -> str:
        return str(self.entry.subject or self.data.get("subject", ""))

    @property
    def is_erased(self) -> bool:
        lost_call = self.entry.approval_id and "arguments" not in self.data
        return bool(lost_call or (self.entry.detail_digest and not self.detail))

    @property
    def number(self) -> str:
        return str(self.entry.pk)

    @property
    def time(self) -> str:
        return f"{self.entry.at:%Y-%m-%d %H:%M:%S}"

    @property
    def amount(self) -> str:
        return "" if self.entry.amount is None else money(self.entry.amount, self.entry.currency)

    @property
    def tone(self) -> str:
        return TONES.get(self.entry.outcome, "")

    @property
    def arguments(self) -> str:
        given = self.data.get("arguments")
        return "" if given is None else json.dumps(given, ensure_ascii=False)

    @property
    def detail(self) -> AuditDetail | None:
        return getattr(self.entry, "detail", None)

    @property
    def faults(self) -> list[str]:
        return [] if self.has_earlier_key else list(chain.entry_faults(self.entry))


def lines(found: QuerySet[AuditEntry]) -> list[Line]:
    rows, accepted = list(found.select_related("detail")), keys.accepted()
    entries = [
        (entry, values | audit.parsed(entry.data))
        for entry, values in zip(rows, audit.values_of(rows), strict=True)
    ]
    ids = {pk for entry, data in entries for pk in (entry.user_id or 0, _concerned(data))}
    names = dict(User.objects.filter(pk__in=ids).values_list("pk", USERNAME))
    return [
        Line(
            entry,
            data,
            who=names.get(entry.user_id or 0, entry.actor),
            whom=names.get(_concerned(data), ""),
            has_earlier_key=entry.pk in accepted.entries,
        )
        for entry, data in entries
    ]


def _concerned(data: dict[str, Any]) -> int:
    return data["user"] if isinstance(data.get("user"), int) else 0


def _facts(data: dict[str, Any]) -> Iterable[tuple[str, str]]:
    for name, value in data.items():
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        yield name.replace("_", " "), text


def _readable(value: object) -> list[tuple[str, object]]:
    """Any JSON as labelled parts, without the empty ones."""
    if isinstance(value, dict):
        return [(name.replace("_", " "), part) for name, part in value.items() if _is_said(part)]
    return [("shown", value)] if _is_said(value) else []


def _is_said(value: object) -> bool:
    return value not in (None, "", [], {})


def _texts(value: object) -> list[str]:
    """Any JSON as lines of plain text."""
    if isinstance(value, dict):
        return [f"{name}: {', '.join(_texts(part))}" for name, part in _readable(value)]
    if isinstance(value, list):
        return ["; ".join(_texts(item)) for item in value]
    return [value if isinstance(value, str) else json.dumps(value)]


class AuditAdmin(admin.ModelAdmin[AuditEntry]):
    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_auditor(request.user) or super().has_view_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def get_urls(self) -> list[URLPattern]:
        def route(pattern: str, view: Any, name: str) -> URLPattern:
            def guarded(request: HttpRequest, **parts: Any) -> Any:
                if not self.has_view_permission(request):
                    raise PermissionDenied
                return view(request, **parts)

            reading = self.admin_site.admin_view(require_safe(guarded))
            return path(pattern, reading, name=f"approvals_auditentry_{name}")

        return [
            route("", self.search, "changelist"),
            route("<int:object_id>/change/", self.entry, "change"),
            route("export.<slug:kind>", self.download, "export"),
            route("run/<uuid:run_id>/", self.timeline, "timeline"),
        ]

    def search(self, request: HttpRequest) -> HttpResponse:
        form = Search(request.GET, label_suffix="")
        found = lines(form.entries()[: PAGE + 1]) if form.is_valid() else []
        people = User.objects.filter(member__isnull=False).order_by(USERNAME)
        return self._page(
            request,
            "list",
            "Audit log",
            status=400 if form.errors else 200,
            form=form,
            lines=found[:PAGE],
            last=found[PAGE - 1].entry.pk if len(found) > PAGE else None,
            chain=chain.status(),
            reviewers=people.values_list(USERNAME, flat=True)[:200],
            tools=policy.current().tools,
        )

    def download(self, request: HttpRequest, kind: str) -> HttpResponseBase:
        if kind not in export.FORMATS:
            raise Http404
        form = Search(request.GET)
        if not form.is_valid():
            return self.search(request)
        return export.FORMATS[kind](request, form)

    def entry(self, request: HttpRequest, object_id: int) -> HttpResponse:
        if not (found := lines(AuditEntry.objects.filter(pk=object_id))):
            raise Http404
        data = dict(found[0].data)
        seen = [(name, _texts(part)) for name, part in _readable(data.pop("seen", None))]
        shown = {"line": found[0], "seen": seen, "facts": _facts(data)}
        return self._page(request, "entry", f"Entry {object_id}", 200, **shown)

    def timeline(self, request: HttpRequest, run_id: UUID) -> HttpResponse:
        if not (found := lines(AuditEntry.objects.filter(run_id=run_id).order_by("at", "pk"))):
            raise Http404
        steps = [(line, (line.entry.at - found[0].entry.at).total_seconds()) for line in found]
        return self._page(request, "timeline", "Run timeline", first=found[0], steps=steps)

    def _page(
        self, request: HttpRequest, name: str, title: str, status: int = 200, **context: Any
    ) -> HttpResponse:
        context |= self.admin_site.each_context(request)
        context |= {"title": title, "is_nav_sidebar_enabled": False}  # The table needs the width.
        return render(request, f"approvals/admin/audit/{name}.html", context, status=status)
