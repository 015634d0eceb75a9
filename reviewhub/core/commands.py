"""A base class for management commands that should start quickly, such as those for accounts."""

from django.core.checks import Tags
from django.core.management.base import BaseCommand


class HubCommand(BaseCommand):
    # Django's full checks import every page and the whole API, which takes longer than most
    # commands do. `check` runs them all. Naming one tag keeps the `--skip-checks` flag.
    requires_system_checks = [Tags.compatibility]
