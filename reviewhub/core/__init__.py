"""What every app stands on: settings helpers, connections and the bus between processes."""
