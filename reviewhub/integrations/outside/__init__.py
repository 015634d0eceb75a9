"""The one way through the gate for calls that run elsewhere, whatever protocol brings them."""
