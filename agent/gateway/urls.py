from django.urls import path

from agent.gateway import views

urlpatterns = [path("tools/", views.changed_tools, name="changed-tools")]
