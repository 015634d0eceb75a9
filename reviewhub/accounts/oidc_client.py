"""allauth's side of the exchange with the identity provider, with two things that it lacks."""

from typing import Any
from urllib.parse import quote

from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.http import HttpRequest


class Exchange(OpenIDConnectOAuth2Adapter):
    def get_access_token_data(
        self, request: HttpRequest, app: Any, client: Any, pkce_code_verifier: str | None = None
    ) -> Any:
        """Send the client's secret the other way if the first is refused.

        A provider publishes the ways that it knows, but not which one this client must use.
        """
        fetch = super().get_access_token_data
        try:
            return fetch(request, app, _sending(client, app, self.basic_auth), pkce_code_verifier)
        except OAuth2Error as error:
            refused = any(code in str(error) for code in ("invalid_client", "unauthorized_client"))
            if app.settings["token_auth_method"] or not refused:
                raise
        return fetch(request, app, _sending(client, app, not self.basic_auth), pkce_code_verifier)

    def complete_login(self, request: HttpRequest, app: Any, token: Any, **kwargs: Any) -> Any:
        """The claims of the ID token and the user info are read together, so both must agree."""
        login = super().complete_login(request, app, token, **kwargs)
        if any(str(each["sub"]) != login.account.uid for each in login.account.extra_data.values()):
            raise OAuth2Error("The ID token and the user info are about different people.")
        return login


def _sending(client: Any, app: Any, in_header: bool) -> Any:
    client.basic_auth = in_header
    # In the header they are percent-encoded first: RFC 6749, section 2.3.1.
    client.consumer_key, client.consumer_secret = (
        quote(each, safe="") if in_header else each for each in (app.client_id, app.secret)
    )
    return client
