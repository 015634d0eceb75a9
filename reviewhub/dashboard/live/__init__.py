"""Keeps open pages current: one follower in each web process, and a socket for each page."""
