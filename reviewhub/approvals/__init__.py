"""The gate: requests, decisions, grants and rules."""
