"""The audit trail: a hash chain of every action, append-only in the database."""
