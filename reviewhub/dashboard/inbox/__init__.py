"""The inbox, a request's own page, and the card that both are made of."""
