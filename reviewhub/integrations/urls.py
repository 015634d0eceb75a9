"""The Agent Approval Protocol's routes. `integrations.routing` says how requests reach them."""

from django.urls import include, path, re_path

from reviewhub.integrations.aap import views as aap

_AAP = [
    path("v1/requests", aap.route(POST=aap.create)),
    path("v1/requests/<id>", aap.route(GET=aap.retrieve, DELETE=aap.cancel), name="aap-request"),
    path("v1/requests/<id>/consume", aap.route(POST=aap.consume)),
    path("v1/requests/<id>/outcome", aap.route(POST=aap.report)),
    path("v1/instances", aap.route(POST=aap.provision)),
    path("v1/instances/<id>", aap.route(GET=aap.show, PATCH=aap.update, DELETE=aap.delete)),
]

urlpatterns = [
    path("api/aap/teams/<slug:team>/", include(_AAP)),
    path("api/aap/", include(_AAP)),
    re_path(r"^api/aap(?:/|$)", aap.route()),
]
