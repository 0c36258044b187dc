import os
import pty
import time

import pytest

from edgediag.signal.frames import Gap
from edgediag.sources.serial_port import serial_frames


def listen(sent):
    """The items and the notice that follow when a board sends these bytes and then nothing."""
    master, slave = pty.openpty()
    notices = []
    deadline = time.monotonic() + 20

    def notify(text):
        if not notices:
            os.write(master, sent)
        notices.append(text)

    try:
        items = serial_frames(
            os.ttyname(slave),
            baud=115200,
            rate_hz=1000,
            stopped=lambda: len(notices) > 1 or time.monotonic() > deadline,
            notify=notify,
            patience_s=0.3,
        )
        return list(items), notices[1]
    finally:
        os.close(master)
        os.close(slave)


def test_a_board_that_falls_silent_gives_a_gap_of_unknown_length():
    (*frames, gap), notice = listen(b"1\n" * 20)
    assert sum(len(frame.samples) for frame in frames) == 20
    assert gap == Gap(None, "the signal stopped")
    assert "Nothing has come" in notice


@pytest.mark.parametrize(("sent", "remedy"), [(b"", "Still waiting"), (b"\xf8\x80" * 99, "--baud")])
def test_a_port_that_gives_no_samples_says_why(sent, remedy):
    items, notice = listen(sent)
    assert not items
    assert remedy in notice
