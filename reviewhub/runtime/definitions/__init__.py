"""What an author writes: tools, graphs, agents and hooks."""
