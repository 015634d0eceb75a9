"""The real settings, with a database file that threads can share and no slow steps."""

from reviewhub.settings import *  # noqa: F403
from reviewhub.settings import DATABASES, MIDDLEWARE, REVIEWHUB_HOME

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": str(REVIEWHUB_HOME / "test.sqlite3")}
else:
    # A test may idle in its transaction.
    DATABASES["default"]["OPTIONS"]["options"] = "-c idle_in_transaction_session_timeout=0"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# It lists every static file for each new test client. Hubs, which are real processes, keep it.
MIDDLEWARE.remove("servestatic.middleware.ServeStaticMiddleware")
