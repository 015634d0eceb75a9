"""Rules: what one is, how it is checked, and what they together say of a call."""
