"""What every other part of the runtime uses: errors, JSON, secrets and limits."""
