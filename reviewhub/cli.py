"""The `reviewhub` command."""

import os
import sys


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reviewhub.settings")
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        import reviewhub.settings  # noqa: F401  (Django would hide the reason behind a later error)
    except ImproperlyConfigured as error:
        sys.exit(f"ReviewHub cannot start: {error}")
    execute_from_command_line()
