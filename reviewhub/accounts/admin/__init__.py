"""The admin site's pages for people, teams and tokens, and the ways into the site."""

import allauth.account.admin
import allauth.mfa.admin
import allauth.socialaccount.admin  # noqa: F401
import django.contrib.auth.admin  # noqa: F401
from django.apps import apps
from django.contrib import admin
from django.views.generic import RedirectView

from reviewhub.accounts.views.sign_in import admin_sign_in, sign_out

# The imports above register these apps' own pages, which would change rights with no audit event.
for _app in map(apps.get_app_config, ("auth", "account", "mfa", "socialaccount")):
    admin.site.unregister([model for model in _app.get_models() if admin.site.is_registered(model)])

from reviewhub.accounts.admin import groups, people, teams, tokens  # noqa: E402, F401

admin.site.site_header = admin.site.site_title = "ReviewHub admin"
admin.site.index_title = "Administration"
admin.site.enable_nav_sidebar = False  # templates/admin has a shorter menu
admin.site.login = admin_sign_in  # type: ignore[method-assign, assignment]
admin.site.logout = sign_out  # type: ignore[method-assign, assignment]
admin.site.password_change = RedirectView.as_view(  # type: ignore[method-assign, assignment]
    pattern_name="password_change"
)
