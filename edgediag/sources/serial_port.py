"""A serial port as a source."""

import errno
import math
import time
from collections.abc import Callable, Iterator

import serial

from edgediag.errors import SourceError, UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.rates import check_rate
from edgediag.sources.text_lines import LineDecoder

# Longer than the 16 ms for which a USB adapter holds bytes back.
_QUIET_S = 0.05
# Waking for every USB packet costs more than classifying. Linux stalls the sender once 4 kB wait.
_NAP_S = 0.005
_FILLING_BYTES = 2048
_BUSY = "another program is using it. Close that program, such as a serial monitor."
_OPEN_REMEDIES: dict[int | None, str] = {
    errno.ENOENT: "there is no such device. Plug the board in and look in /dev/serial/by-id/.",
    errno.EACCES: "no permission. Run `sudo usermod -aG dialout $USER` and log in again.",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}


def serial_frames(
    device: str,
    *,
    baud: int,
    rate_hz: float,
    stopped: Callable[[], bool] = lambda: False,
    notify: Callable[[str], None] = lambda _: None,
    patience_s: float = 5.0,
) -> Iterator[Frame | Gap]:
    """Frames from a port that prints lines of numbers, until it closes or `stopped` says so.

    After `patience_s` without a sample, `notify` is told why, and the signal has a gap.
    """
    check_rate(rate_hz)
    unreadable = (
        f"{device} sends no lines of numbers that can be read at {baud} baud. Check --baud, and "
        "that the board prints one sample a line, such as 0.12,-0.40,9.79."
    )
    silent = f"Nothing has come from {device} for {patience_s:g} s. Still waiting."
    with _open(device, baud) as port:
        # A board that is already talking was probably joined in the middle of a line.
        data = _read(port)
        decoder = LineDecoder(rate_hz, mid_line=bool(data))
        notify(f"Reading {device} at {baud} baud. Ctrl-C ends with a summary.")
        deadline = time.monotonic() + patience_s
        undecoded = False
        while data is not None and not stopped():
            undecoded = undecoded or bool(data)
            for item in decoder.feed(data):
                yield item
                deadline, undecoded = time.monotonic() + patience_s, False
            if time.monotonic() > deadline:
                notify(unreadable if undecoded else silent)
                deadline = math.inf
                if decoder.channels:
                    yield Gap(None, "the signal stopped")
            data = _read(port)
    yield from decoder.finish()
    if undecoded and not decoder.channels:
        notify(unreadable)
    elif decoder.skipped_lines:
        notify(f"Lines skipped before the signal began: {decoder.skipped_lines:,}.")
    if data is None:
        notify(f"{device} closed.")


def _open(device: str, baud: int) -> serial.Serial:
    try:
        # Exclusive, since a second reader would steal bytes.
        return serial.Serial(device, baud, timeout=_QUIET_S, exclusive=True)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{device} cannot run at {baud} baud. Try --baud 115200.") from error
    except serial.SerialException as error:
        remedy = _OPEN_REMEDIES.get(error.errno, "it is not a serial port. For a file, use --file.")
        raise SourceError(f"Cannot open {device}: {remedy}") from error


def _read(port: serial.Serial) -> bytes | None:
    """What arrives in a short while, to be decoded in one go. None once the port is gone."""
    data = bytearray()
    start = time.monotonic()
    try:
        data += port.read(port.in_waiting or 1)
        while data and time.monotonic() < start + _QUIET_S:
            if port.in_waiting < _FILLING_BYTES:
                time.sleep(_NAP_S)
            data += port.read(port.in_waiting)
    except OSError:
        return bytes(data) or None
    return bytes(data)
