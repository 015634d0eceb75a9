from reviewhub.dashboard.audit import admin  # noqa: F401  (Django discovers only admin.py)
