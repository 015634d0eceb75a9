"""The web process: `daphne reviewhub.asgi:application`."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.core.asgi import get_asgi_application
from django.db import connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reviewhub.settings")
django = get_asgi_application()  # sets Django up, which the imports below need

from channels.routing import ProtocolTypeRouter  # noqa: E402

from reviewhub.api.live.deferred import DeferredReplies  # noqa: E402
from reviewhub.api.mcp.routing import Toolboxes  # noqa: E402
from reviewhub.api.paced_starts import PacedStarts  # noqa: E402
from reviewhub.core import webserver  # noqa: E402
from reviewhub.core.encryption.keys import EncryptionError  # noqa: E402
from reviewhub.core.sockets import SameOrigin  # noqa: E402
from reviewhub.dashboard.routing import sockets  # noqa: E402
from reviewhub.integrations.claude_code import hook  # noqa: E402
from reviewhub.integrations.routing import serve_long_polls  # noqa: E402
from reviewhub.operations.encrypting import apply_key_at_start  # noqa: E402

__all__ = ["application"]

try:
    # Some servers import this on their event loop's thread, where Django refuses to run a query.
    with ThreadPoolExecutor(1) as helper:
        helper.submit(apply_key_at_start).result()
        helper.submit(connections.close_all)
except EncryptionError as error:
    sys.exit(f"ReviewHub cannot start: {error}")

webserver.install()
webserver.TOO_LARGE[hook.PATH.encode()] = hook.denial
gc.freeze()  # or each full collection would walk all that is imported, and stall every socket

http = webserver.Paced(Toolboxes(DeferredReplies(PacedStarts(partial(serve_long_polls, django)))))
application = ProtocolTypeRouter({"http": http, "websocket": SameOrigin(sockets)})
