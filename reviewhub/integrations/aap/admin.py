from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest

from reviewhub.accounts.admin_base import OwnTeamsFilter, ReadOnlyAdmin
from reviewhub.integrations.aap.models import Instance, Receipt


@admin.register(Instance)
class InstanceAdmin(ReadOnlyAdmin):
    list_display = ("name", "program", "team", "endpoint", "created_at", "deleted_at")
    list_filter = (("team", OwnTeamsFilter),)
    list_select_related = ("program", "team", "endpoint")
    ordering = ("-id",)


@admin.register(Receipt)
class ReceiptAdmin(ReadOnlyAdmin):
    list_display = fields = ("instance_id", "provisioner", "host", "tries", "tried_at")
    ordering = ("-id",)

    def visible(self, request: HttpRequest) -> Q:
        return Q(provisioner=request.user.pk)
