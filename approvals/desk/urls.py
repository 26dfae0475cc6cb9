from django.urls import path

from approvals.desk.views import (
    arguments,
    case,
    case_list,
    decision,
    insights,
    policies,
    queue,
    several,
)

app_name = "desk"
urlpatterns = [
    path("", queue.page, name="queue"),
    path("approvals/<uuid:approval_id>/", decision.page, name="approval"),
    path("approvals/<uuid:approval_id>/arguments/", arguments.whole, name="arguments"),
    path("approvals/<uuid:approval_id>/edit/", arguments.edit, name="edit"),
    path("several/", several.page, name="several"),
    path("cases/", case_list.page, name="cases"),
    path("cases/<uuid:case_id>/", case.page, name="case"),
    path("insights/", insights.page, name="insights"),
    path("policy/", policies.page, name="policy"),
]
