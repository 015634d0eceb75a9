from django.urls import include, path

from reviewhub.dashboard.inbox import deciding, views

_one_request = [
    path("", views.request_page, name="request"),
    path("decide/", deciding.decide, name="decide"),
    path("edit/", deciding.editor, name="edit-arguments"),
]
urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("requests/cards/", views.some_cards, name="cards"),
    path("requests/<uuid:request_id>/", include(_one_request)),
]
