"""Threads, their checkpoints and the ledger of calls."""
