"""An OpenID Connect provider that checks the client's secret, address and PKCE proof."""

import base64
import hashlib
import json
import secrets
import time
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt

CLIENT, SECRET = "reviewhub", "a client secret: +/%41~ of at least thirty-two bytes"


def reply(body, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(body).encode()


class Provider:
    """Signs in whoever `claims` describes. `forged` is laid over the ID token.

    The client must send its secret by `auth_method`. `only_in_token` is kept from the user info.
    """

    url = ""

    def __init__(self):
        self.claims = {
            "sub": "1001",
            "preferred_username": "ana",
            "email": "ana@example.com",
            "email_verified": True,
        }
        self.forged = {}
        self.only_in_token = {}
        self.auth_method = "client_secret_post"
        self.error = None
        self.codes = {}

    def __call__(self, request):
        url = urlsplit(request.path)
        if url.path == "/.well-known/openid-configuration":
            endpoints = {
                f"{n}_endpoint": f"{self.url}/{n}" for n in ("authorization", "token", "userinfo")
            }
            methods = ["client_secret_basic", "client_secret_post"]
            endpoints["token_endpoint_auth_methods_supported"] = methods
            return reply({"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints})
        if url.path == "/authorization":
            return self.authorize(dict(parse_qsl(url.query)))
        if url.path == "/token":
            return self.token(dict(parse_qsl(request.body.decode())), request.headers)
        if url.path == "/userinfo" and request.headers["Authorization"] == "Bearer access":
            return reply(self.claims)
        return reply({}, 404)

    def authorize(self, query):
        self.codes[code := secrets.token_hex()] = query
        result = {"error": self.error} if self.error else {"code": code}
        back = urlencode({**result, "state": query["state"]})
        return 302, {"Location": f"{query['redirect_uri']}?{back}"}, b""

    def token(self, form, headers):
        basic = base64.b64decode(headers.get("Authorization", "").removeprefix("Basic ")).decode()
        sent_by = {
            "client_secret_basic": tuple(map(unquote_plus, basic.split(":", 1))),
            "client_secret_post": (form.get("client_id"), form.get("client_secret")),
        }
        if sent_by[self.auth_method] != (CLIENT, SECRET) or (basic and "client_secret" in form):
            return reply({"error": "invalid_client"}, 401)
        asked = self.codes.pop(form["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        sent = (form["redirect_uri"], proof.decode()[:-1])
        if sent != (asked.get("redirect_uri"), asked.get("code_challenge")):
            return reply({"error": "invalid_grant"}, 400)
        claims = {"iss": self.url, "aud": CLIENT, "exp": int(time.time()) + 60, **self.claims}
        id_token = jwt.encode({**claims, **self.only_in_token, **self.forged}, SECRET)
        return reply({"access_token": "access", "token_type": "Bearer", "id_token": id_token})
