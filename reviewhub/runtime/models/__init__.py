"""Prompts, replies and transcripts, and the client for Claude."""
