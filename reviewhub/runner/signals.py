from django.dispatch import Signal

# Sent with `error` each time that a model call fails, whether or not it will be tried again.
model_failed = Signal()

# Sent by a process that is about to run threads. A receiver may raise, to stop it.
starting = Signal()
