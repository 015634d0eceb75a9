import pytest
from django.core.cache import cache

from reviewhub.audit.models import AuditEvent


@pytest.fixture(autouse=True)
def _fresh_cache():
    cache.clear()


@pytest.fixture
def trail(db):
    """The names of the events so far, oldest first."""
    return lambda: list(AuditEvent.objects.order_by("seq").values_list("action", flat=True))
