"""Chooses the database and clears the environment, before Django reads its settings."""

import os
import tempfile
from contextlib import ExitStack

import pytest

from tests.support import postgres


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgres"], default="sqlite")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    # Tests must never reach a developer's own hub, database, mail server or model account.
    for name in list(os.environ):
        if name.startswith(("REVIEWHUB_", "ANTHROPIC_")) or name == "DATABASE_URL":
            del os.environ[name]
    home = tempfile.TemporaryDirectory(prefix="reviewhub-tests-", ignore_cleanup_errors=True)
    os.environ["REVIEWHUB_HOME"] = stack.enter_context(home)
    if early_config.known_args_namespace.database == "postgres":
        if not postgres.binaries():
            raise pytest.UsageError("--database=postgres needs PostgreSQL's initdb and pg_ctl.")
        if "PYTEST_XDIST_WORKER" not in os.environ:  # workers share their controller's server
            os.environ["TEST_POSTGRES_URL"] = stack.enter_context(postgres.Postgres()).url()
        os.environ["DATABASE_URL"] = os.environ["TEST_POSTGRES_URL"]
    return (yield)
