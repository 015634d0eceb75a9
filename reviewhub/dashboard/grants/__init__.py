"""Session grants, and the switch that halts agents."""
