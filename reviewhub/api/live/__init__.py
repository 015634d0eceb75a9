"""Replies that take time: waiting for a thread, and its stream of events."""
