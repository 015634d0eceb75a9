from django.urls import include, path

from reviewhub.notifications.push import views as push
from reviewhub.notifications.slack import views as slack
from reviewhub.notifications.views import choices, deliveries

_personal = [
    path("", choices.overview, name="notification-settings"),
    path("<int:pk>/", choices.endpoint, name="notification-endpoint"),
    path("channels/<slug:channel>/", choices.choose, name="notification-channel"),
    path("deliveries/", deliveries.listing, name="deliveries"),
    path("deliveries/<int:pk>/retry/", deliveries.retry, name="delivery-retry"),
    path("devices/", push.subscribe, name="push-subscribe"),
    path("devices/<int:pk>/", push.device, name="push-device"),
    path("slack/", slack.account, name="slack-account"),
]
urlpatterns = [
    path("accounts/notifications/", include(_personal)),
    path("service-worker.js", push.service_worker, name="service-worker"),
    path("slack/events/", slack.events, name="slack-events"),
]
