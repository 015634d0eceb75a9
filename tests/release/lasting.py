"""Which tables a stored hub must have rows in. A new table counts, until it is listed here."""

from django.apps import apps

_MAY_BE_EMPTY = {
    # Rows that matter only while processes run, or for a few minutes.
    "runner.Runner",
    "operations.ModelErrorCount",
    "toolboxes.Cancellation",
    "notifications.SlackCode",
    "notifications.SlackReceipt",
    "notifications.SlackPause",
    # Tables of libraries, for parts of them that the hub does not use.
    "account.EmailAddress",
    "account.EmailConfirmation",
    "socialaccount.SocialApp",
    "socialaccount.SocialToken",
    "admin.LogEntry",
    "auth.Group",
}
_PASSING_APPS = ("axes", "sessions")  # failed and open sign-ins


def empty_tables():
    return [
        model._meta.label
        for model in _models()
        if model._meta.label not in _MAY_BE_EMPTY
        and model._meta.app_label not in _PASSING_APPS
        and not model._default_manager.exists()
    ]


def all_rows():
    """Decrypted, so that they can be searched for what must not be published."""
    return repr([list(model._default_manager.values_list()) for model in _models()]).encode()


def _models():
    return [model for model in apps.get_models() if not model._meta.proxy]
