from django.dispatch import Signal

# Sent with `user` and `actor`, inside the action, so that what the person had given goes with them.
user_deactivated = Signal()
