"""Running a hub: starting it, watching it, backing it up."""
