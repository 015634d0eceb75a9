"""Stands for a later release: this one, and a migration more."""

from tests.support.hub_settings import *  # noqa: F403
from tests.support.hub_settings import INSTALLED_APPS

INSTALLED_APPS.append("tests.release.later")
