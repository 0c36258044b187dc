"""A real SMTP server and a real webhook on loopback, which keep what they are told."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from support.hub import free_port

SECRET = "s3cret-token"


def hook_url(port):
    return f"json://127.0.0.1:{port}/{SECRET}?overflow=upstream"


@contextmanager
def webhook(port):
    """Yields the objects that it gets."""
    told = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield told
        server.shutdown()


@contextmanager
def mailbox():
    """Yields its address for Apprise, and the mails that it gets."""
    mails = []

    class Handler:
        async def handle_DATA(self, _server, _session, envelope):
            mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    (server := Controller(Handler(), "127.0.0.1", free_port())).start()
    yield f"mailto://127.0.0.1:{server.port}?from=pi@plant.example&to=shift@plant.example", mails
    server.stop()
