"""Ways to try the hub: sample data, a scripted model, and `manage.py chat`."""
