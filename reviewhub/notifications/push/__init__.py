"""Web Push: notifications on a device where no tab is open."""
