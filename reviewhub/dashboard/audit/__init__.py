"""The trail as pages: its calls, events, past rules and proof."""
