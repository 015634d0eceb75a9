"""Threads: the list, the transcript, and time travel."""
