"""Tells people what is waiting, by email, push, Slack and webhook, through a durable outbox."""
