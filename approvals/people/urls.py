from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from approvals.people.passwords import ChangePassword

sign_in = LoginView.as_view(template_name="approvals/login.html", next_page="desk:queue")
urlpatterns = [
    path("login/", sign_in, name="login"),
    path("logout/", LogoutView.as_view(next_page="login"), name="logout"),
    path("password/", ChangePassword.as_view(), name="password_change"),
]
