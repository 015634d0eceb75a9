from django.urls import path

from reviewhub.notifications import views

urlpatterns = [
    path("accounts/notifications/", views.choices, name="notification-settings"),
    path("accounts/notifications/mail/", views.choose_mail, name="notification-mail"),
    path("accounts/notifications/<int:pk>/", views.endpoint, name="notification-endpoint"),
]
