"""What a trend leaves behind for its report: one point a snapshot."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True, kw_only=True)
class TrendPoint:
    """One snapshot. A figure that could not be measured is None."""

    path: Path
    state: str
    """`learning`, `ok`, `warning`, `alarm`, `stopped`, `sensor_fault`, or `unreadable`."""
    cause: str
    """A fault's class, or a code such as `level`."""
    message: str = ""
    """The cause in words."""
    rms: float | None = None
    """In the trend's `unit`."""
    crest_factor: float | None = None
    kurtosis: float | None = None
    velocity_mm_s: float | None = None
    rise_db: float | None = None
    """The largest rise of any level over the baseline."""
    rpm: float | None = None
    fault: str | None = None
    """What this snapshot's envelope spectrum names."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Trend:
    """A folder of snapshots, in name order."""

    source: str
    channel: str
    unit: str | None
    points: tuple[TrendPoint, ...]
