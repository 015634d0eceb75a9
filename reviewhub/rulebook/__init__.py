"""Learns rules from what people allowed, and holds the `rules` command."""
