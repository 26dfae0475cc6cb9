"""The gate's pages in the project's admin site. They replace none of its own."""

from django.contrib import admin

from approvals.admin.deliveries import DeliveryAdmin
from approvals.admin.members import MemberAdmin
from approvals.admin.tokens import TokenAdmin
from approvals.audit.pages import AuditAdmin
from approvals.models import AuditEntry, Delivery, Member, Token

admin.site.register(AuditEntry, AuditAdmin)
admin.site.register(Delivery, DeliveryAdmin)
admin.site.register(Member, MemberAdmin)
admin.site.register(Token, TokenAdmin)
