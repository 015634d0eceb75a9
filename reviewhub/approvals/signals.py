from django.dispatch import Signal

# Sent with `user` and `request`, inside the transaction of a denial that must stop its thread.
denied_with_stop = Signal()
