from django.contrib import admin

from reviewhub.accounts.admin_base import ReadOnlyAdmin
from reviewhub.integrations.toolboxes.models import ToolboxCall


@admin.register(ToolboxCall)
class ToolboxCallAdmin(ReadOnlyAdmin):
    team_field = "thread__team"
    list_display = ("thread", "owed", "wanted_until")
    list_select_related = ("thread",)
    fields = ("thread", "owed", "wanted_until")
