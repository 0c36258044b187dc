"""The socket in the state folder by which commands reach a running service."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from edgediag.errors import EdgediagError
from edgediag.service.store.folder import hand_over

SOCKET_NAME = "control.sock"
ANSWER_S = 8.0
_LONGEST_ADDRESS = 100
_LONGEST_LINE = 1 << 14
_REQUEST_S = 0.5


class Request(Struct, frozen=True):
    """`action` is `health`, `flush`, `acknowledge` or `reset`."""

    action: str
    point: str = ""


class Answer(Struct, frozen=True):
    """What to tell the user."""

    ok: bool
    text: str


class ControlSocket:
    """The working loop itself answers, so an answer shows that it is moving."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / SOCKET_NAME
        self._listener: socket.socket | None = None

    def listen(self) -> str | None:
        """Start to, unless it already does. Returns why it cannot. Own the folder first."""
        if self._listener:
            return None
        listener = socket.socket(socket.AF_UNIX)
        try:
            self._path.unlink(missing_ok=True)
            with _address(self._path) as address:
                listener.bind(address)
            self._path.chmod(0o600)
            hand_over(self._path)
            listener.listen()
        except OSError as error:
            listener.close()
            return f"Commands cannot reach the service through {self._path}: {error.strerror}."
        self._listener = listener
        return None

    def serve(self, answer: Callable[[Request], Answer], wait_s: float) -> None:
        """Answer one request, if it comes within `wait_s`."""
        if not self._listener:
            time.sleep(wait_s)
            return
        self._listener.settimeout(wait_s)
        with suppress(OSError, ValueError), self._listener.accept()[0] as caller:
            caller.settimeout(_REQUEST_S)
            request = msgspec.json.decode(caller.recv(_LONGEST_LINE), type=Request)
            # Sending fails if the caller has given up, and then nothing is carried out.
            caller.sendall(b" ")
            caller.sendall(msgspec.json.encode(answer(request)))

    def close(self) -> None:
        """Stop listening."""
        if self._listener:
            self._listener.close()
            with suppress(OSError):
                self._path.unlink()


def ask(folder: Path, request: Request) -> Answer | None:
    """The running service's answer, or None if none is listening."""
    try:
        with socket.socket(socket.AF_UNIX) as caller, _address(folder / SOCKET_NAME) as address:
            caller.settimeout(ANSWER_S)
            caller.connect(address)
            caller.sendall(msgspec.json.encode(request))
            with caller.makefile("rb") as reply:
                return msgspec.json.decode(reply.read(_LONGEST_LINE), type=Answer)
    except (FileNotFoundError, ConnectionError, msgspec.DecodeError):
        return None
    except PermissionError as error:
        raise EdgediagError(f"No permission to use {folder}. Run this with sudo.") from error
    except (TimeoutError, BlockingIOError) as error:
        raise EdgediagError(f"The service that uses {folder} is stalled. Restart it.") from error


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address is short, so a deep folder is reached through a handle on it."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    handle = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{handle}/{path.name}"
    finally:
        os.close(handle)
