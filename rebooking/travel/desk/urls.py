from django.urls import path

from rebooking.travel.desk import order_page
from rebooking.travel.views import download_changes

urlpatterns = [
    path("changes.csv", download_changes, name="download-changes"),
    path("cases/<uuid:case_id>/book/", order_page.page, name="book-from-case"),
]
