from django.contrib import admin
from django.urls import include, path

admin.autodiscover()

urlpatterns = [
    path("accounts/", include("reviewhub.accounts.urls")),
    path("admin/", admin.site.urls),
    path("api/v1/", include("reviewhub.api.urls")),
    path("", include("reviewhub.notifications.urls")),
    path("", include("reviewhub.dashboard.urls")),
]

handler500 = "reviewhub.operations.outages.server_error"
