from django.contrib import admin

from reviewhub.accounts.admin_base import HubAdmin, ReadOnlyAdmin
from reviewhub.insights.models import CountedTokens, Position, Rollup


@admin.register(Rollup)
class RollupAdmin(ReadOnlyAdmin):
    team_is_slug = True
    list_display = ("start", "hours", "team")


@admin.register(Position, CountedTokens)
class BookkeepingAdmin(HubAdmin, ReadOnlyAdmin):
    pass
