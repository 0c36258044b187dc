"""What a measuring point must not forget across a restart."""

import msgspec
from msgspec import Struct, field

from edgediag.errors import DataError
from edgediag.monitoring.alarms import Act, Alarms
from edgediag.monitoring.baseline import Baseline
from edgediag.monitoring.earlier_formats import from_format_1, from_format_2
from edgediag.monitoring.growth import Course
from edgediag.monitoring.stops import Stops
from edgediag.signal.segments import Axis

FORMAT_VERSION = 3


class Memory(Struct, kw_only=True):
    """The baseline and the alarms: about 1 kB for each axis of a learned speed band."""

    format_version: int = FORMAT_VERSION
    baseline: Baseline = field(default_factory=Baseline)
    alarms: Alarms = field(default_factory=Alarms)
    stops: Stops = field(default_factory=Stops)
    course: Course = field(default_factory=Course)
    since_reset_s: float | None = None
    """While a repair is being checked, how long the machine has run since."""

    def to_json(self) -> bytes:
        """The memory as it is stored."""
        return msgspec.json.encode(self)

    def acknowledge(self, act: Act) -> None:
        """Mark the listed alarms as seen, and a stop that is overlong as true."""
        self.alarms.acknowledge(act)
        self.stops.accept()

    def reset(self, *, relearn: bool = False) -> None:
        """End every alarm. The sound machine's baseline stays, unless it is to be learned anew."""
        sound = [] if relearn else self.baseline.sound_bands()
        self.baseline.bands, self.alarms = sound, Alarms()
        self.stops = Stops(longest_s=0 if relearn else self.stops.longest_s)
        self.course = Course()
        self.since_reset_s = 0 if sound else None
        if not sound:
            self.baseline = Baseline()


def parse_memory(stored: bytes, axis: Axis | None = None, rate_hz: float | None = None) -> Memory:
    """The memory that `to_json` stored, now or in an earlier release.

    Format 1 is of a single axis and does not say which: give its `axis` and `rate_hz` if they are
    known, or it goes to the first axis that is read.
    """
    try:
        version = msgspec.json.decode(stored, type=_Versioned).format_version
        if version == FORMAT_VERSION:
            return msgspec.json.decode(stored, type=Memory)
        if version in (1, 2):
            old = from_format_1(stored, axis, rate_hz) if version == 1 else from_format_2(stored)
            return Memory(baseline=old[0], alarms=old[1])
    except msgspec.DecodeError as error:
        raise DataError(f"The stored baseline is damaged ({error}). Reset it.") from error
    raise DataError(
        f"The stored baseline has format {version}, and this edgediag reads up to "
        f"{FORMAT_VERSION}. Use the edgediag that wrote it, or reset it."
    )


class _Versioned(Struct):
    format_version: int
