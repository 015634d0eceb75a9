from reviewhub.dashboard.audit import admin  # noqa: F401  (Django looks only here)
