"""Threads: the list, the transcript, the timeline and forks."""
