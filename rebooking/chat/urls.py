from django.urls import path

from rebooking.chat import views

app_name = "chat"
urlpatterns = [
    path("", views.home, name="home"),
    path("chat/send", views.send, name="send"),
    path("chat/choose", views.choose, name="choose"),
    path("chat/filter", views.filter_flights, name="filter"),
    path("chat/clear", views.clear_filter, name="clear"),
    path("chat/nights", views.choose_nights, name="nights"),
    path("chat/change", views.change_flight, {"is_wanted": True}, name="change"),
    path("chat/keep", views.change_flight, {"is_wanted": False}, name="keep"),
    path("chat/help", views.show_topics, name="help"),
    path("chat/confirm/<uuid:approval_id>", views.confirm, name="confirm"),
    path("chat/withdraw/<uuid:approval_id>", views.withdraw, name="withdraw"),
    path("chat/person", views.ask_for_person, name="person"),
    path("chat/sign-out", views.sign_out, name="sign_out"),
]
