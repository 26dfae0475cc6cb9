from django.urls import path

from rebooking.storm.board import bookings, links, pages, plan_pages

app_name = "storm"
urlpatterns = [
    path("desk/board/", pages.board, name="board"),
    path("desk/board/people/", pages.people, name="people"),
    path("desk/board/tell/", pages.tell, name="tell"),
    path("desk/board/report.csv", pages.report, name="report"),
    path("desk/bookings/", bookings.search, name="bookings"),
    path("desk/bookings/<path:ref>/", bookings.page, name="booking"),
    path("desk/plans/", plan_pages.earlier, name="plans"),
    path("desk/plans/new/", plan_pages.new, name="new_plan"),
    path("desk/plans/<uuid:plan_id>/", plan_pages.page, name="plan"),
    path("trip/<str:token>", links.follow, name="link"),
]
