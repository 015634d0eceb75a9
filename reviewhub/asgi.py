"""The web process: `daphne reviewhub.asgi:application`."""

import gc
import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reviewhub.settings")
pages: Any = get_asgi_application()  # sets Django up, which the imports below need

from channels.routing import ProtocolTypeRouter  # noqa: E402

from reviewhub.core import webserver  # noqa: E402
from reviewhub.core.downloads import Paced  # noqa: E402
from reviewhub.core.sockets import SameOrigin  # noqa: E402
from reviewhub.dashboard.routing import sockets  # noqa: E402
from reviewhub.integrations.urls import ahead_of  # noqa: E402

__all__ = ["application"]

webserver.install()
gc.freeze()  # or each full collection would walk all that is imported, and stall every socket

application = ProtocolTypeRouter({"http": Paced(ahead_of(pages)), "websocket": SameOrigin(sockets)})
