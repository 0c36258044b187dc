"""The MCC 172, a board for two IEPE sensors, through its maker's library."""

import time
from contextlib import suppress
from typing import Any

import numpy as np

from edgediag.errors import MissingDependencyError, UsageError
from edgediag.signal.frames import Frame, Gap, numbered_channels
from edgediag.sources.device import READ_TIMEOUT_S, CannotOpenError, DeviceLostError
from edgediag.sources.settings import SourceSettings

OVERRUN = "the MCC 172's buffer overran"
_FULL_RATE_HZ = 51_200
_CHANNELS = 2
_BUFFER_S = 5
_SYNCHRONISING_S = 5


def _library() -> Any:
    try:
        import daqhats
    except ImportError as error:
        raise MissingDependencyError(
            "The MCC 172 needs its maker's library, daqhats. See docs/sensors.md."
        ) from error
    return daqhats


def list_addresses() -> list[int]:
    """Those of the boards that are fitted. There are none without the library."""
    with suppress(MissingDependencyError, OSError):
        daqhats = _library()
        return [each.address for each in daqhats.hat_list(filter_by_id=daqhats.HatIDs.MCC_172)]
    return []


class Mcc172Device:
    """Volts. The library's own thread fills a buffer, so no Python runs against the clock."""

    can_wait = False

    def __init__(self, settings: SourceSettings, address: int) -> None:
        self._channels = settings.axes or _CHANNELS
        if self._channels > _CHANNELS:
            raise UsageError(f"The MCC 172 has only {_CHANNELS} channels.", setting="axes")
        self._daqhats, self._address = _library(), address
        self._rate_hz = settings.rate_hz or _FULL_RATE_HZ
        self._board: Any = None

    def open(self) -> None:
        """Power the sensors, set the clock and start."""
        daqhats = self._daqhats
        try:
            board = self._board = daqhats.mcc172(self._address)
            for channel in range(self._channels):
                board.iepe_config_write(channel, 1)
            board.a_in_clock_config_write(daqhats.SourceType.LOCAL, self._rate_hz)
            deadline_s = time.monotonic() + _SYNCHRONISING_S
            while not (clock := board.a_in_clock_config_read()).synchronized:
                if time.monotonic() > deadline_s:
                    raise TimeoutError("Its clock does not start.")
                time.sleep(READ_TIMEOUT_S / 10)
            # It divides its full rate by a whole number, whichever comes nearest.
            self._rate_hz = clock.sample_rate_per_channel
            self._start()
        except (daqhats.HatError, OSError) as error:
            self.close()
            raise CannotOpenError(
                f"Cannot use the MCC 172 at address {self._address} ({error}). Check its jumpers, "
                "and that `daqhats_list_boards` shows it."
            ) from error

    def read(self) -> list[Frame | Gap]:
        """What the buffer holds. An overrun ends the scan, which is then started again."""
        time.sleep(READ_TIMEOUT_S / 2)
        try:
            scan = self._board.a_in_scan_read_numpy(-1, 0)
            if scan.hardware_overrun or scan.buffer_overrun or not scan.running:
                # Newer samples may have overwritten some of these.
                self._stop()
                self._start()
                return [Gap(None, OVERRUN)]
        except self._daqhats.HatError as error:
            raise DeviceLostError(f"The MCC 172 has stopped answering ({error}).") from error
        samples = scan.data.astype(np.float32).reshape(-1, self._channels)
        names, units = numbered_channels(self._channels), ("V",) * self._channels
        return [Frame(samples, self._rate_hz, 0, names, units)] if len(samples) else []

    def close(self) -> None:
        """Stop, and take the power off the sensors."""
        if self._board is not None:
            with suppress(self._daqhats.HatError):
                self._stop()
                for channel in range(self._channels):
                    self._board.iepe_config_write(channel, 0)
        self._board = None

    def _start(self) -> None:
        mask, length = (1 << self._channels) - 1, round(_BUFFER_S * self._rate_hz)
        self._board.a_in_scan_start(mask, length, self._daqhats.OptionFlags.CONTINUOUS)

    def _stop(self) -> None:
        self._board.a_in_scan_stop()
        self._board.a_in_scan_cleanup()
