"""Who can reach a team, in which role and by which means, for an auditor to check."""
