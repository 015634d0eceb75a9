"""The Agent Approval Protocol, version 1, as a provider."""
