"""Fixtures for every test. Those of one area live in that area's conftest."""

import pytest
from django.db.backends.base.operations import BaseDatabaseOperations

pytest_plugins = ["tests.support.people"]


@pytest.fixture(scope="session", autouse=True)
def _flush_past_the_trails_triggers():
    flush = BaseDatabaseOperations.execute_sql_flush

    def unguarded(operations, statements):
        try:
            from reviewhub.audit import guards
        except ImportError:
            return flush(operations, statements)
        guards.remove(operations.connection)
        flush(operations, statements)
        guards.install(operations.connection)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseDatabaseOperations, "execute_sql_flush", unguarded)
        yield
