from django.contrib import admin

from reviewhub.accounts.admin_base import HubAdmin, ReadOnlyAdmin
from reviewhub.operations.models import ModelErrorCount


@admin.register(ModelErrorCount)
class ModelErrorCountAdmin(ReadOnlyAdmin, HubAdmin):
    list_display = ("kind", "count")
