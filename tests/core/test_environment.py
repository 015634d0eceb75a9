from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from reviewhub.core import environment as env


def test_racing_starts_agree_on_one_private_secret_key(tmp_path):
    with ThreadPoolExecutor(16) as pool:
        keys = set(pool.map(env.secret_key, [tmp_path] * 16))
    (file,) = tmp_path.iterdir()
    assert keys == {file.read_text().strip()}
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("url", ["hub.example", "ftp://hub.example", "https://hub.example/sub"])
def test_a_bad_public_url_names_its_variable(monkeypatch, url):
    monkeypatch.setenv("REVIEWHUB_URL", url)
    with pytest.raises(ImproperlyConfigured, match="REVIEWHUB_URL"):
        env.public_url()


def test_the_public_url_is_written_as_a_browser_writes_an_origin(monkeypatch):
    monkeypatch.setenv("REVIEWHUB_URL", "https://Hub.Example:443/")
    assert env.public_url().geturl() == "https://hub.example"


@pytest.mark.parametrize("url", ["mysql://me:hunter2@db/hub", "postgres://me:hunter2#@db:x/", "db"])
def test_a_bad_database_url_is_named_and_not_repeated(tmp_path, url):
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL") as error:
        env.database(url, tmp_path)
    assert "hunter2" not in str(error.value)


def test_the_mail_server_comes_from_one_url(monkeypatch):
    monkeypatch.setenv("REVIEWHUB_SMTP_URL", "smtp+tls://me%40example.com:p%2Fw@mail.example")
    found = env.mail_server()
    assert (found["EMAIL_HOST_USER"], found["EMAIL_HOST_PASSWORD"]) == ("me@example.com", "p/w")
    assert (found["EMAIL_PORT"], found["EMAIL_USE_TLS"]) == (587, True)


@pytest.mark.sqlite
def test_sqlite_syncs_every_commit_to_its_write_ahead_log(db):
    with connection.cursor() as cursor:
        assert cursor.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        assert cursor.execute("PRAGMA synchronous").fetchone() == (2,)
