from django.urls import path

from reviewhub.dashboard.insights import views

urlpatterns = [path("insights/", views.insights, name="insights")]
