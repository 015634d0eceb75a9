from reviewhub.notifications.admin import endpoints, records

__all__ = ["endpoints", "records"]
