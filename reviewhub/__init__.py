"""Human review for AI agents."""
