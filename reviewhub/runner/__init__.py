"""Advances threads, and starts, cancels and forks them."""
