"""The pages where each person chooses their notifications, and sees what was sent to them."""
