"""What a live device provides. Threads, queues, scaling and reconnecting are the capture's job."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

from edgediag.errors import EdgediagError, SourceError
from edgediag.signal.frames import Frame, Gap

READ_TIMEOUT_S = 0.1
"""About the longest that `Device.read` may take."""

ROOT_VARIABLE = "EDGEDIAG_IIO_ROOT"
"""A folder that holds `sys` and `dev` in place of `/`, as in a container."""

Notify = Callable[[str], None]
"""Takes a sentence for the person who is watching."""


class OutageCause(StrEnum):
    """Why a source is offline."""

    DEVICE = auto()
    """It is absent, busy or unplugged."""
    SILENT = auto()
    HUNG = auto()
    ERROR = auto()
    ENDED = auto()
    GAPS = auto()
    """They leave no stretch long enough to measure."""


@dataclass(frozen=True, slots=True)
class Outage(Gap):
    """Going offline, with the cause as a code as well as in words."""

    code: OutageCause = OutageCause.DEVICE

    @classmethod
    def of(cls, code: OutageCause, words: str) -> Self:
        """One of unknown length, as every outage is."""
        return cls(None, words, offline=True, code=code)


def system_root() -> Path:
    """Where IIO and SPI devices are sought."""
    return Path(os.environ.get(ROOT_VARIABLE) or "/")


def explain(error: Exception) -> str:
    """Any failure in words, as the cause of an outage."""
    return str(error) if isinstance(error, EdgediagError) else f"{type(error).__name__}: {error}"


class CannotOpenError(SourceError):
    """The device is missing, busy or forbidden. Another try may succeed."""


class DeviceLostError(SourceError):
    """The device went away while it was being read."""


class DeviceEndedError(DeviceLostError):
    """The device went away, and has no identity by which it could be found again."""


class Device(Protocol):
    """A sensor with its own clock, built from `SourceSettings` without touching the hardware.

    One thread at a time calls it. Settings that can never work raise `UsageError`.
    """

    @property
    def can_wait(self) -> bool:
        """Whether the open device holds its samples until they are read, as a pipe does."""

    def open(self) -> None:
        """Find the device by its stable identity and start it, or raise `CannotOpenError`.

        It is called again after `close`, to reconnect.
        """

    def read(self) -> Sequence[Frame | Gap]:
        """What arrives within about `READ_TIMEOUT_S`, perhaps nothing, or `DeviceLostError`.

        Frames hold the device's own numbers and units, and own their memory. Every loss is
        announced by a gap: the capture numbers the samples afresh from frames and gaps alone.
        """

    def close(self) -> None:
        """Let go of the device. It never raises, and does nothing if the device is not open."""


@runtime_checkable
class HoldsBack(Protocol):
    """A device that keeps samples for a while, as when it measures their rate."""

    def finish(self) -> Sequence[Frame | Gap]:
        """What is still held back, when the reading ends or the device is lost."""
