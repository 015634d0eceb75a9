from django.contrib import admin
from django.urls import include, path

from reviewhub.settings import _landed

_INCLUDES = [
    ("accounts/", "reviewhub.accounts.urls"),
    ("", "reviewhub.notifications.urls"),
    ("", "reviewhub.integrations.urls"),
    ("api/v1/", "reviewhub.api.urls"),
    ("", "reviewhub.dashboard.urls"),
]
urlpatterns = [
    *(path(prefix, include(module)) for prefix, module in _INCLUDES if _landed(module)),
    path("admin/", admin.site.urls),
]

handler500 = "reviewhub.operations.outages.server_error"
