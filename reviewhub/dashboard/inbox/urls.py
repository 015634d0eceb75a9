from django.urls import include, path

from reviewhub.dashboard.inbox import collaboration, deciding, editing, views

_one_request = [
    path("", views.request_page, name="request"),
    path("decide/", deciding.decide, name="decide"),
    path("edit/", editing.editor, name="edit-arguments"),
    path("edit/preview/", editing.preview, name="preview-edit"),
    path("claim/", collaboration.claim, name="claim"),
    path("release/", collaboration.release, name="release"),
    path("hand-over/", collaboration.hand_over, name="hand-over"),
    path("comment/", collaboration.comment, name="comment"),
]
urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("requests/cards/", views.some_cards, name="cards"),
    path("requests/rows/", views.some_rows, name="rows"),
    path("requests/decide/", collaboration.decide_many, name="decide-many"),
    path("requests/<uuid:request_id>/", include(_one_request)),
]
