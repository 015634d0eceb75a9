"""One row for each call, worked out from the trail alone."""
