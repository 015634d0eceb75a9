"""Tells people what is waiting, by email, Slack and webhook, through a durable outbox."""
