"""Reads what a call does: which folders it reads or edits, what it runs, where it connects."""
