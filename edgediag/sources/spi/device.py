"""An accelerometer on spidev as a live device. A small C program keeps up with its FIFO."""

import errno
import os
import select
import subprocess
from dataclasses import replace

from edgediag.errors import MissingDependencyError, UsageError
from edgediag.signal.frames import Frame, Gap
from edgediag.sources.binary.decoder import OVERFLOW, BinaryDecoder
from edgediag.sources.device import READ_TIMEOUT_S, CannotOpenError, DeviceLostError
from edgediag.sources.settings import SourceSettings
from edgediag.sources.spi.build import FOLDER, PROGRAM_NAME
from edgediag.sources.spi.names import Wiring

PROGRAM = FOLDER / PROGRAM_NAME
BUILD_REMEDY = (
    "Install a C compiler (apt install gcc libc6-dev), then in the edgediag folder run: "
    "pip install --force-reinstall --no-deps ."
)
_START_S = 10
_READ_BYTES = 1 << 20
# By the program's exit status.
_REMEDIES = {
    errno.ENOENT: "it is not there. Turn SPI on, with `sudo raspi-config nonint do_spi 0` on a Pi "
    "or with jetson-io on a Jetson, and restart.",
    errno.EACCES: "no permission. `edgediag doctor` names the group to join.",
    errno.EWOULDBLOCK: "another program is reading it. Stop that, such as the edgediag service.",
    200: "no such chip answers. Check its name, its supply and the four SPI wires.",
    201: "it cannot be read fast enough to time it. Stop other programs.",
}


class SpiDevice:
    """Three axes in g, at the chip's full rate."""

    can_wait = False

    def __init__(self, settings: SourceSettings, wiring: Wiring) -> None:
        if settings.rate_hz:
            raise UsageError("The chip runs at its own full rate. Leave it out.", setting="rate")
        if not PROGRAM.exists():
            raise MissingDependencyError(f"The SPI reader was not built. {BUILD_REMEDY}")
        self._wiring = wiring
        self._process: subprocess.Popen[bytes] | None = None

    def open(self) -> None:
        """Start the chip, or say why it does not answer."""
        self._decoder = BinaryDecoder()
        # In a session of its own, so that Ctrl-C leaves the ending to us.
        self._process = subprocess.Popen(
            [PROGRAM, self._wiring.chip, self._wiring.node],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        if not self._bytes(1, _START_S):
            raise CannotOpenError(self._failure())

    def read(self) -> list[Frame | Gap]:
        """What has come. An overrun is a gap, and a second one counts its samples."""
        if (data := self._bytes(_READ_BYTES, READ_TIMEOUT_S)) == b"":
            raise DeviceLostError(self._failure())
        items = list(self._decoder.feed(data or b""))
        return [
            replace(item, cause=OVERFLOW.cause)
            if before is OVERFLOW and isinstance(item, Gap)
            else item
            for before, item in zip([None, *items], items, strict=False)
        ]

    def close(self) -> None:
        """End the program."""
        process, self._process = self._process, None
        if process:
            with process:
                process.kill()

    def _bytes(self, most: int, timeout_s: float) -> bytes | None:
        """None if nothing came, and empty once the program has ended."""
        assert self._process
        assert self._process.stdout
        waiting = select.poll()
        waiting.register(pipe := self._process.stdout.fileno(), select.POLLIN)
        return os.read(pipe, most) if waiting.poll(1000 * timeout_s) else None

    def _failure(self) -> str:
        process = self._process
        assert process
        self.close()
        status = process.returncode
        why = f"{os.strerror(status)}." if status > 0 else "its reader has ended."
        wiring = self._wiring
        return f"Cannot read the {wiring.chip} at {wiring.node}: {_REMEDIES.get(status, why)}"
