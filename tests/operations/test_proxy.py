"""deploy/nginx.conf, run for real: TLS, two web processes, a websocket and an event stream."""

import os
import shutil
import ssl
import subprocess

import httpx2
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.operations.helpers import AGENTS, sign_in
from tests.support.plugin import missing
from tests.support.processes import ROOT, Process
from tests.support.waiting import free_port, wait_until

pytestmark = pytest.mark.sqlite

FRAME = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp;
    fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    include site.conf;
}
"""


def run_nginx(folder, port, backends):
    """The example as it ships, with only its addresses and paths changed."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or missing("nginx")
    subprocess.run(
        [
            shutil.which("openssl") or missing("openssl"),
            *["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
            *["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"],
            *["-keyout", "privkey.pem", "-out", "fullchain.pem"],
        ],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    site = (ROOT / "deploy/nginx.conf").read_text()
    for shipped, ours in {
        "127.0.0.1:8001": f"127.0.0.1:{backends[0]}",
        "127.0.0.1:8002": f"127.0.0.1:{backends[1]}",
        "listen 80": f"listen 127.0.0.1:{free_port()}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/reviewhub": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert shipped in site
        site = site.replace(shipped, ours)
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(FRAME)
    command = [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return Process(command, folder / "nginx.log", {}, port)


def test_a_card_arrives_over_a_websocket_through_nginx(make_hub, tmp_path):
    port, backends = free_port(), [free_port(), free_port()]
    url = f"https://127.0.0.1:{port}"
    nginx = run_nginx(tmp_path, port, backends)
    hub = make_hub(AGENTS, env={"REVIEWHUB_URL": url})
    daphne = ["-m", "daphne", "--proxy-headers", "-b", "127.0.0.1", "reviewhub.asgi:application"]
    webs = [hub.spawn(f"web{each}", *daphne, "-p", each, port=each) for each in backends]
    hub.add_runner()
    ann = hub.add_user("ann")
    for web in webs:
        web.start()
    tls = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    # This websocket client reads in one thread while it writes in another. TLS 1.3 sends session
    # tickets just as the request goes out, and now and then the request is lost.
    socket_tls = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    socket_tls.maximum_version = ssl.TLSVersion.TLSv1_2

    with nginx, httpx2.Client(base_url=url, verify=tls, trust_env=False) as http:
        nginx.start()
        signed_in = sign_in(http, ann.name, ann.password)
        assert signed_in.status_code == 302
        assert "max-age" in signed_in.headers["Strict-Transport-Security"]
        assert all(cookie.secure for cookie in http.cookies.jar)

        def open_socket(origin):
            cookie = "; ".join(f"{name}={value}" for name, value in http.cookies.items())
            options = {"origin": origin, "additional_headers": {"Cookie": cookie}, "proxy": None}
            return connect(f"wss://127.0.0.1:{port}/ws/live/?cards=1", ssl=socket_tls, **options)

        with pytest.raises(InvalidStatus, match="403"):
            open_socket("https://elsewhere.example")
        with open_socket(url) as live:
            live.recv(30)
            bearer = {"Authorization": f"Bearer {ann.token}"}
            body = {"agent": "payer", "input": {"to": "Behind a proxy"}}
            assert http.post("/api/v1/threads", json=body, headers=bearer).status_code == 201
            wait_until(lambda: "Behind a proxy" in live.recv(30))

        thread = http.get("/api/v1/threads", headers=bearer).json()["items"][0]["id"]
        with http.sse(f"/api/v1/threads/{thread}/events", headers=bearer, timeout=30) as events:
            assert any(event.event == "request" for event in events)  # while the stream is open

        too_large = http.post("/api/v1/threads", content=b"x" * 17 * 2**20)
        assert (too_large.status_code, too_large.json()["error"]) == (413, "too_large")
        assert httpx2.get(f"{webs[0].url}/healthz", trust_env=False).status_code == 200


def test_check_deploy_is_clean_behind_a_tls_proxy(make_hub):
    hub = make_hub(env={"REVIEWHUB_URL": "https://review.example.com"})
    real = {"DJANGO_SETTINGS_MODULE": "reviewhub.settings"}
    assert "no issues (0 silenced)" in hub.manage("check", "--deploy", env=real).stdout
