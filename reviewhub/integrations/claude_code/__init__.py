"""Claude Code's hooks. Import nothing here: the command hook must start fast."""
