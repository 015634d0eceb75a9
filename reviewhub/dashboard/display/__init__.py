"""Untrusted text and values, turned into HTML that shows all of them and runs none of them."""
