from django.dispatch import Signal

# Sent with `error`, when the trail is found broken, or broken earlier than was known.
found_broken = Signal()
