"""ReviewHub and LangGraph side by side. `python -m benchmarks --help` says how to run it."""
