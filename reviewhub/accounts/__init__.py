"""People, programs, teams, roles, tokens and sign-in."""
