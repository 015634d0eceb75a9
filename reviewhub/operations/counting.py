"""The one metric that cannot be worked out from the hub's other tables."""

from django.db.models import F

from reviewhub.core import db
from reviewhub.operations.models import ModelErrorCount
from reviewhub.runtime.models.interface import ModelBusy


def count_model_error(error: Exception, **_: object) -> None:
    kind = "retryable" if isinstance(error, ModelBusy) else "fatal"
    try:
        ModelErrorCount.objects.get_or_create(kind=kind)
        ModelErrorCount.objects.filter(kind=kind).update(count=F("count") + 1)
    finally:
        db.release()
