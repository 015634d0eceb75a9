from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "reviewhub.audit"
    verbose_name = "Audit trail"
