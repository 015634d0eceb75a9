"""The trail as pages: a list, one event, one call's story, and exports."""
