from django.apps import apps as registry
from django.contrib import admin
from django.contrib.admin import apps


class AdminConfig(apps.AdminConfig):
    default_site = "rebooking.admin.site.Site"

    def ready(self) -> None:
        super().ready()
        from axes.models import AccessAttempt, AccessFailureLog, AccessLog
        from django.contrib.auth.models import Group, User

        from approvals.models import Member
        from rebooking.admin import sign_ins, user_admin

        registry.get_app_config("auth").verbose_name = "People"
        # A group would be a way to change someone's rights without an audit entry about them.
        admin.site.unregister([Group, User])
        admin.site.register(User, user_admin.UserAdmin)
        admin.site.unregister(Member)  # Rights are on the account's own page.

        # django-axes names its pages after itself, and its two logs are switched off.
        registry.get_app_config("axes").verbose_name = "Sign-in"
        AccessAttempt._meta.verbose_name = "failed sign-in"
        AccessAttempt._meta.verbose_name_plural = "failed sign-ins"
        admin.site.unregister([AccessAttempt, AccessFailureLog, AccessLog])
        admin.site.register(AccessAttempt, sign_ins.FailedSignInAdmin)
