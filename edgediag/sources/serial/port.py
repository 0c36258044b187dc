"""A serial port: opened for one reader, found again after a replug, and read in batches."""

import errno
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import serial

from edgediag.errors import UsageError
from edgediag.sources.device import (
    READ_TIMEOUT_S,
    CannotOpenError,
    DeviceEndedError,
    DeviceLostError,
)

LINKS = Path("/dev/serial")
# Waking for every USB packet costs more than classifying, but Linux stalls the sender once 4 kB
# wait unread. So each nap is timed to let this much gather, and is never long.
_GATHER_BYTES = 3000
_LONGEST_NAP_S = 0.01
_SHORTEST_NAP_S = 0.0005
# Samples that state their own rate need not be timed as closely, for as long as they flow.
_LONGEST_FLOWING_NAP_S = 0.04
_FLOWING_BYTES = 256
_READ_BYTES = 1 << 14
_BATCH_BYTES = 1 << 18
# Parsing and inference run cold after every sleep, so a fast stream is taken in longer batches.
_FAST_BATCH_S = 0.25
_BUSY = "another program is using it. Close that program, such as a serial monitor."
_MISSING = "there is no such device. Plug the board in, and find its port with `edgediag doctor`."
_NO_PORT = "it is not a serial port. Give a file or a pipe as the file, not as the port."
_OPEN_REMEDIES: dict[int | None, str] = {
    errno.ENOENT: _MISSING,
    errno.ENODEV: _MISSING,
    errno.ENXIO: _MISSING,
    errno.EACCES: "no permission. Run `sudo usermod -aG dialout $USER` and log in again.",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}


class Port:
    """One board's port. `links` is the folder in which udev keeps the stable names."""

    def __init__(self, name: str, links: Path = LINKS) -> None:
        self.name = name
        self.is_virtual = False
        """Whether it is a pseudo-terminal, whose writer waits for the reader."""
        self._links = links
        self._path = Path(name)
        self._serial = serial.Serial(timeout=0, exclusive=True)
        self._nap_s = _SHORTEST_NAP_S
        self._link_made_ns = self._stale_link_ns = 0

    @property
    def baud(self) -> int:
        """Changing it leaves the port open, and so does not reset the board."""
        return self._serial.baudrate

    @baud.setter
    def baud(self, baud: int) -> None:
        try:
            self._serial.baudrate = baud
        except (ValueError, *_PORT_ERRORS):
            # An adapter that cannot run at this rate keeps its own, and the search moves on.
            return

    def open(self) -> None:
        """Open the port, or raise `CannotOpenError`."""
        if other := self._other_board():
            raise CannotOpenError(
                f"A different board, or one in another USB socket, is now on {self.name}: "
                f"{other.name}. To read that one, restart edgediag. The board that was being read "
                f"is {self._path.name}."
            )
        self._link_made_ns = _link_made_ns(self._path)
        if self._stale_link_ns and self._stale_link_ns == self._link_made_ns:
            raise CannotOpenError(f"Cannot open {self.name}: {_MISSING}")
        self._serial.port = str(self._path)
        try:
            self._serial.open()
        except (ValueError, OverflowError) as error:
            raise UsageError(
                f"{self.name} cannot run at {self.baud} baud.", setting="baud"
            ) from error
        except _PORT_ERRORS as error:
            remedy = _OPEN_REMEDIES.get(getattr(error, "errno", None), _NO_PORT)
            setting = ("port", "file") if remedy == _NO_PORT else ()
            raise CannotOpenError(f"Cannot open {self.name}: {remedy}", setting=setting) from error
        self.is_virtual = _is_virtual(Path(os.path.realpath(self._path)))
        self._path = stable_name(self._path, self._links)
        self._link_made_ns = _link_made_ns(self._path)
        if not self.is_virtual:
            _keep_others_out(self._serial)

    def read(self, *, self_timed: bool = False) -> tuple[bytes, float]:
        """What arrives in a short while, and when the last of it came."""
        port, data = self._serial, bytearray()
        fast_bytes = _GATHER_BYTES if self_timed else _READ_BYTES
        start_s = arrived_s = time.monotonic()
        try:
            while len(data) < _BATCH_BYTES:
                now_s = time.monotonic()
                if now_s - start_s >= (_FAST_BATCH_S if len(data) > fast_bytes else READ_TIMEOUT_S):
                    break
                if piece := _read_now(port):
                    data += piece
                    arrived_s = now_s
                self._nap(len(piece), flowing=self_timed and len(piece) >= _FLOWING_BYTES)
        except OSError as error:
            # The next read fails in the same way, so what has come need not be lost.
            if not data:
                raise self._loss() from error
        return bytes(data), arrived_s

    def close(self) -> None:
        """Let go of the port."""
        with suppress(OSError):
            self._serial.close()

    def _nap(self, gathered_bytes: int, *, flowing: bool) -> None:
        longest_s = _LONGEST_FLOWING_NAP_S if flowing else _LONGEST_NAP_S
        growth = min(_GATHER_BYTES / gathered_bytes, 2) if gathered_bytes else 2
        self._nap_s = min(max(self._nap_s * growth, _SHORTEST_NAP_S / 8), longest_s)
        if self._nap_s >= _SHORTEST_NAP_S or not gathered_bytes:
            time.sleep(self._nap_s)

    def _loss(self) -> DeviceLostError:
        if not self.is_virtual:
            return DeviceLostError(f"{self.name} was unplugged.")
        # The number of a pseudo-terminal passes to the next one opened, perhaps someone's shell.
        # Only a link that is made afresh can say that the board is back.
        self._stale_link_ns = self._link_made_ns
        kind = DeviceLostError if self._link_made_ns else DeviceEndedError
        return kind(f"{self.name} was closed at its other end.")

    def _other_board(self) -> Path | None:
        """The stable name of a board that has taken the port's name while ours is away."""
        given = Path(self.name)
        if self._path.exists() or not given.exists():
            return None
        device = given.resolve()
        return next(
            (link for link in self._path.parent.glob("*") if link.resolve() == device), None
        )


def stable_name(path: Path, links: Path = LINKS) -> Path:
    """A name that survives a replug, after which ttyACM0 may be ttyACM1 or another board."""
    if path.parent.parent == links:
        return path
    device, kinds = Path(os.path.realpath(path)), ["by-id", "by-path"]
    if not _is_virtual(device) and not _has_serial_number(device):
        # Such adapters all share one id, so only the socket tells them apart.
        kinds.reverse()
    named = (link for kind in kinds for link in sorted(links.glob(f"{kind}/*")))
    return next((link for link in named if link.resolve() == device), path)


def usb_ports() -> list[Path]:
    """Those of USB boards and adapters. A board's own UART is there with or without a sensor."""
    from serial.tools.list_ports import comports

    return [Path(port.device) for port in sorted(comports()) if port.vid is not None]


def _is_virtual(device: Path) -> bool:
    return str(device).startswith(("/dev/pts/", "/dev/ttys"))


def _link_made_ns(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_ctime_ns if path.is_symlink() else 0
    return 0


def _has_serial_number(device: Path) -> bool:
    from serial.tools.list_ports import comports

    return any(port.device == str(device) and port.serial_number for port in comports())


if sys.platform == "win32":
    _PORT_ERRORS = (OSError,)

    def _keep_others_out(port: serial.Serial) -> None:
        """Windows gives a port to one program anyway."""

    def _read_now(port: serial.Serial) -> bytes:
        return port.read(_READ_BYTES)

else:
    import fcntl
    import termios

    _PORT_ERRORS = (OSError, termios.error)

    def _keep_others_out(port: serial.Serial) -> None:
        """pyserial's lock binds only programs that ask for it. This binds all but root."""
        with suppress(OSError):
            fcntl.ioctl(port.fileno(), termios.TIOCEXCL)

    def _read_now(port: serial.Serial) -> bytes:
        """One system call while bytes flow. pyserial then tells silence from a hang-up."""
        try:
            return os.read(port.fileno(), _READ_BYTES) or port.read(1)
        except BlockingIOError:
            return b""
