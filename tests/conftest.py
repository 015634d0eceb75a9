"""Fixtures for every test. Those of one area live in that area's conftest."""

import os
from contextlib import ExitStack

import pytest
from django.conf import settings
from django.db.backends.base.operations import BaseDatabaseOperations

from reviewhub.audit import guards
from tests.support.hub import Hub, copy_template

pytest_plugins = ["tests.support.browser", "tests.support.inline", "tests.support.people"]


def _hubs():
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Hub(*args, **options))


@pytest.fixture
def make_hub():
    """Makes hubs that last for one test; takes the arguments of `Hub`."""
    yield from _hubs()


@pytest.fixture(scope="module")
def make_module_hub():
    """Makes hubs for the tests of one file to share."""
    yield from _hubs()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings):
    """Start from a copy of the hubs' template, since migrating again takes several seconds."""
    database = settings.DATABASES["default"]
    name = database.setdefault("TEST", {}).get("NAME") or f"test_{database['NAME']}"
    copy_template(os.environ.get("TEST_POSTGRES_URL", "sqlite"), name)


@pytest.fixture(scope="session")
def django_db_keepdb():
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [
            (f"Hub at {hub.url}", logs) for hub in Hub.alive if (logs := hub.logs())
        ]
    return report


@pytest.fixture(scope="session", autouse=True)
def _flush_past_the_trails_triggers():
    from reviewhub.audit import search
    from reviewhub.threads.models import SEARCH_INDEX

    flush = BaseDatabaseOperations.execute_sql_flush

    def unguarded(operations, statements):
        guards.remove(operations.connection)
        flush(operations, statements)
        for index in (search.INDEX, SEARCH_INDEX):  # their tables have no model
            index.forget()
        guards.install(operations.connection)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseDatabaseOperations, "execute_sql_flush", unguarded)
        yield
