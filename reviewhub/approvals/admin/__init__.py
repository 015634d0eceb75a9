from reviewhub.approvals.admin import records, rules

__all__ = ["records", "rules"]
