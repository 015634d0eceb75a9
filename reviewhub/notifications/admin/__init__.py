from reviewhub.notifications.admin import endpoints, records, streams

__all__ = ["endpoints", "records", "streams"]
