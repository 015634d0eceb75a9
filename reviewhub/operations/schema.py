"""Gives an empty database the tables that a copy of a hub had, in this release or an earlier."""

from django.apps.registry import Apps
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from reviewhub.operations import table_dump
from reviewhub.refusals import Conflict


def make_tables(migrations: list[str], what: str) -> Apps:
    """Apply these migrations and no later one. Returns the models as they then stand."""
    executor = MigrationExecutor(connection)
    known = {f"{app}.{name}": (app, name) for app, name in executor.loader.graph.nodes}
    if unknown := set(migrations) - known.keys():
        raise Conflict(
            f"{what} is from a later version of ReviewHub, or a hub with other apps: "
            f"this one has no migration {min(unknown)}. Upgrade first."
        )
    if executor.loader.applied_migrations and set(table_dump.migrations(connection)) - set(
        migrations
    ):
        raise Conflict(
            f"{what} is from an earlier version of ReviewHub, so it needs a database with no "
            "tables. Make a new one, and do not run `migrate` on it first."
        )
    wanted = {known[name] for name in migrations}
    newest = executor.loader.graph.leaf_nodes()
    plan = [
        (each, backwards)
        for each, backwards in executor.migration_plan(newest)
        # A copy holds no jobs, so their tables are made as this release has them.
        if (each.app_label, each.name) in wanted or each.app_label == table_dump.LEFT_OUT
    ]
    return executor.migrate(newest, plan).apps
