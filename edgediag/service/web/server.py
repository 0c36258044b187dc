"""Listening for browsers, on threads apart from the monitoring."""

import logging
import socket
from ipaddress import ip_address
from threading import Thread
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from edgediag.errors import EdgediagError
from edgediag.service.hub import Hub
from edgediag.service.sections import WebSection
from edgediag.service.web.app import create_app

# More threads would only take more of the interpreter from the monitoring.
_THREADS = 2
_MOST_REQUEST_BYTES = 32_768
_IDLE_S = 20
_CLOSING_S = 2


class WebOutput:
    """Serves the status page from construction until `close`."""

    def __init__(self, section: WebSection, hub: Hub) -> None:
        listener = _listen(section)
        local = ip_address(listener.getsockname()[0]).is_loopback
        # It warns whenever a request has to wait, which is usual and would fill the journal.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            create_app(hub, local_name=section.bind if local else None),
            map=self._channels,
            sockets=[listener],
            threads=_THREADS,
            ident="edgediag",
            max_request_header_size=_MOST_REQUEST_BYTES,
            max_request_body_size=_MOST_REQUEST_BYTES,
            channel_timeout=_IDLE_S,
            cleanup_interval=_IDLE_S // 2,
            asyncore_use_poll=True,
            log_socket_errors=False,
        )
        self._thread = Thread(target=self._server.run, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Free the port and drop every connection."""
        if not self._thread.is_alive():
            return
        self._server.task_dispatcher.shutdown(timeout=_CLOSING_S)
        # Only the loop's own thread may close its sockets. It ends when none is left.
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join(_CLOSING_S)


def _listen(section: WebSection) -> socket.socket:
    family = socket.AF_INET6 if ":" in section.bind else socket.AF_INET
    try:
        return socket.create_server((section.bind, section.port), family=family)
    except (OSError, TypeError) as error:  # A TypeError is a name that cannot be encoded.
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise EdgediagError(
            f"The status page cannot listen on {section.bind}, port {section.port}: {cause}. "
            "Change web.bind or web.port."
        ) from error
