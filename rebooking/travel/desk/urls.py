from django.urls import path

from rebooking.travel.desk import changes_file, order_page

urlpatterns = [
    path("changes.csv", changes_file.download_changes, name="download-changes"),
    path("cases/<uuid:case_id>/book/", order_page.page, name="book-from-case"),
]
