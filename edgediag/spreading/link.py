"""Whole messages from a worker to its parent.

Those of `multiprocessing` are read in small pieces, and a snapshot's analysis has megabytes.
"""

import socket

_LENGTH_BYTES = 8


def send(link: socket.socket, *parts: bytes) -> None:
    """The parts as one message, which may be empty."""
    link.sendall(b"".join([sum(map(len, parts)).to_bytes(_LENGTH_BYTES), *parts]))


def receive(link: socket.socket) -> bytes:
    """Raises EOFError if the sender has gone."""
    return _exactly(link, int.from_bytes(_exactly(link, _LENGTH_BYTES)))


def _exactly(link: socket.socket, count: int) -> bytes:
    received = b""
    while len(received) < count:
        if not (piece := link.recv(count - len(received), socket.MSG_WAITALL)):
            raise EOFError
        received += piece
    return received
