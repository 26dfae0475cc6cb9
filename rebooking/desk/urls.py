from django.urls import path

from rebooking.desk import first

app_name = "desk"
urlpatterns = [path("", first.queue, name="queue")]
