"""A board on a real pseudo-terminal, behind a link as udev would make one."""

import os
import termios
import threading
import time
import tty
from contextlib import suppress

import numpy as np
import pytest


def as_text(samples):
    rows = np.reshape(samples, (len(samples), -1)).tolist()
    return "".join(",".join(map(str, row)) + "\r\n" for row in rows).encode()


class Board:
    def __init__(self, link):
        self.link = link
        self._master = self._player = None
        self.plug()

    def plug(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.device = os.ttyname(self._slave)
        self._unplugged = threading.Event()
        self.link.parent.mkdir(parents=True, exist_ok=True)
        self.link.symlink_to(self.device)

    def unplug(self):
        if self._master is not None:
            self._unplugged.set()
            self.wait()
            self.link.unlink()
            os.close(self._master)
            os.close(self._slave)
            self._master = None

    def runs_at(self, baud):
        return termios.tcgetattr(self._slave)[4] == getattr(termios, f"B{baud}")

    def send(self, data, seconds=0):
        """Send from a thread, evenly over this time or as fast as the bytes are read."""
        self.wait()
        self._player = threading.Thread(target=self._play, args=(data, seconds), daemon=True)
        self._player.start()

    def wait(self):
        if self._player:
            self._player.join()

    def _play(self, data, seconds):
        start, sent = time.monotonic(), 0
        while sent < len(data) and not self._unplugged.is_set():
            due = int(len(data) * (time.monotonic() - start) / seconds) if seconds else len(data)
            with suppress(BlockingIOError):
                sent += os.write(self._master, memoryview(data)[sent:due])
            time.sleep(0.001)


@pytest.fixture
def board(tmp_path):
    board = Board(tmp_path / "serial/by-id/usb-board")
    yield board
    board.unplug()
