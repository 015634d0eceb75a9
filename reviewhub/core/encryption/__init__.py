"""Encryption of what the database holds, under REVIEWHUB_ENCRYPTION_KEY.

See docs/admins/encryption.md.
"""
