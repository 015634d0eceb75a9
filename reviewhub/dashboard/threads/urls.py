from django.urls import path

from reviewhub.dashboard.threads import history_pages, listing, starting, step_search, views
from reviewhub.dashboard.threads.sessions import views as sessions

urlpatterns = [
    path("threads/", listing.threads, name="threads"),
    # No id begins with a hyphen, so these shadow no thread.
    path("threads/-/new/", starting.start, name="thread-start"),
    # A session's name can be any text, so it goes in the query.
    path("threads/-/session/", sessions.timeline, name="session"),
    path("threads/-/sessions/", sessions.sessions, name="sessions"),
    path("requests/<uuid:request_id>/session/", sessions.of_request, name="request-session"),
    path("threads/<id>/", views.transcript, name="thread"),
    path("threads/<id>/steps/", views.more_steps, name="thread-steps"),
    path("threads/<id>/search/", step_search.search, name="thread-search"),
    path("threads/<id>/news/", views.news, name="thread-news"),
    path("threads/<id>/state/", views.state, name="thread-state"),
    path("threads/<id>/export/", views.export, name="thread-export"),
    path("threads/<id>/files/<digest>/", views.file, name="thread-file"),
    path("threads/<id>/follow-up/", views.follow_up, name="thread-follow-up"),
    path("threads/<id>/control/", views.control, name="thread-control"),
    path("threads/<id>/timeline/", history_pages.timeline, name="thread-timeline"),
    path("threads/<id>/timeline/<checkpoint>/", history_pages.timeline, name="thread-checkpoint"),
    path("threads/<id>/timeline/<checkpoint>/fork/", history_pages.fork, name="thread-fork"),
    path("threads/<id>/forks/", history_pages.forks, name="thread-forks"),
    path("threads/<id>/compare/<other>/", history_pages.comparison, name="thread-compare"),
]
