"""What a real daphne process refuses before Django sees it."""

import socket

import httpx2
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.waiting import wait_until

pytestmark = pytest.mark.sqlite
MB = 2**20


@pytest.fixture(scope="module")
def hub(make_module_hub):
    return make_module_hub(env={"REVIEWHUB_MAX_BODY_MB": 2}).start(runners=0)


@pytest.fixture
def http(hub):
    with httpx2.Client(base_url=hub.url, trust_env=False, verify=False) as client:
        yield client


def test_an_oversized_body_is_refused_before_it_is_sent(hub):
    with socket.create_connection(("127.0.0.1", hub.port), timeout=30) as line:
        line.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
        assert line.recv(1000).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_it_all_still_reads_the_refusal(http, chunked):
    body = iter([b"x" * MB] * 5) if chunked else b"x" * 5 * MB
    response = http.post("/api/v1/threads", content=body)
    assert (response.status_code, response.json()["error"]) == (413, "too_large")
    assert "2 MB" in response.json()["message"]
    assert http.get("/livez").status_code == 200


def test_a_body_at_the_limit_reaches_django(http):
    assert http.post("/livez", content=b"x" * 2 * MB).status_code == 200


def test_probes_answer_under_any_host_name_and_pages_do_not(http):
    assert http.get("/healthz", headers={"Host": "pod.internal"}).json() == {"status": "ok"}
    assert http.get("/accounts/login/", headers={"Host": "pod.internal"}).status_code == 400


def test_pages_carry_a_strict_policy_and_static_files_need_no_build(http):
    policy = http.get("/accounts/login/").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy
    assert http.get("/static/js/app.js").status_code == 200


def test_the_access_log_leaves_out_a_password_reset_token(hub, http):
    http.get("/accounts/reset/MQ/abc-0123456789/")
    wait_until(lambda: "/accounts/reset/" in hub.web.output)
    assert "0123456789" not in hub.web.output


def test_a_socket_to_an_unknown_path_is_refused(hub):
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://127.0.0.1:{hub.port}/nowhere", origin=hub.url, proxy=None)
