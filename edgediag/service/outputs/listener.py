"""A TCP listener that idle and broken clients cannot fill up."""

import errno
import logging
import socket
import threading
import time
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any

from edgediag.errors import EdgediagError

MOST_CLIENTS = 32
_REMEDIES = {
    errno.EADDRINUSE: "Stop the program that uses it, or choose another {table}.port.",
    errno.EACCES: "Choose a {table}.port of 1024 or more.",
}
_log = logging.getLogger(__name__)


class Listener(ThreadingTCPServer):
    """Serves from construction until `close`, on a thread for each client.

    When it is full, a newcomer displaces the oldest client that has asked nothing, or else the
    longest silent. Refusing newcomers would lock out a PLC that left connections behind.
    """

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, table: str, bind: str, port: int, handler: type[BaseRequestHandler]) -> None:
        self._last_asked: dict[socket.socket, float] = {}
        self._lock = threading.Lock()
        try:
            found = socket.getaddrinfo(bind, port, type=socket.SOCK_STREAM)
            self.address_family = found[0][0]
            address: Any = found[0][4]
            super().__init__(address, handler)
        except (OSError, UnicodeError) as error:
            remedy = _REMEDIES.get(
                getattr(error, "errno", 0), "Set {table}.bind to an address of this machine."
            )
            reason = getattr(error, "strerror", None) or "not an address"
            raise EdgediagError(
                f"[{table}] cannot listen on {bind!r}, port {port}: {reason}. "
                + remedy.format(table=table)
            ) from error
        threading.Thread(target=self.serve_forever, args=(0.2,), name=table, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        with self._lock:
            for client in list(self._last_asked):
                self._drop(client)

    def note_request(self, client: socket.socket) -> None:
        with self._lock:
            if client in self._last_asked:
                self._last_asked[client] = time.monotonic()

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._lock:
            if len(self._last_asked) >= MOST_CLIENTS:
                self._drop(min(self._last_asked, key=self._last_asked.__getitem__))
            self._last_asked[request] = 0.0
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        with self._lock:
            self._last_asked.pop(request, None)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Any client can cause one at will, so it must not reach the journal.
        _log.debug("Dropped the client at %s", client_address, exc_info=True)

    def _drop(self, client: socket.socket) -> None:
        del self._last_asked[client]
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
