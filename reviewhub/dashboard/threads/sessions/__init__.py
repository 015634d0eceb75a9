"""The pages for outside agents' sessions, which have calls but no thread."""
