"""Figures about reviewing, from rollups that follow the audit trail."""
