"""What a test hub's processes run with: the real settings, but quick to check a password."""

import gc
import os

if threshold := os.environ.get("TEST_GC_THRESHOLD"):  # set for tests, and not for benchmarks
    gc.set_threshold(int(threshold))

from reviewhub.settings import *  # noqa: F403

PASSWORD_HASHERS = [
    "django.contrib.auth.hashers.MD5PasswordHasher",
    "django.contrib.auth.hashers.PBKDF2PasswordHasher",
]
