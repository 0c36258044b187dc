"""What a measuring point must not forget across a restart."""

import msgspec
from msgspec import Struct, field

from edgediag.diagnosis.alarm import Alarm
from edgediag.diagnosis.baseline import Baseline
from edgediag.errors import DataError

FORMAT_VERSION = 1


class _Versioned(Struct):
    format_version: int


class Memory(Struct, kw_only=True):
    """The baseline and the alarm: about 1 kB a learned speed band."""

    format_version: int = FORMAT_VERSION
    baseline: Baseline = field(default_factory=Baseline)
    alarm: Alarm = field(default_factory=Alarm)

    def to_json(self) -> bytes:
        """The memory as it is stored."""
        return msgspec.json.encode(self)


def parse_memory(stored: bytes) -> Memory:
    """The memory that `to_json` stored."""
    try:
        version = msgspec.json.decode(stored, type=_Versioned).format_version
        if version == FORMAT_VERSION:
            return msgspec.json.decode(stored, type=Memory)
    except msgspec.DecodeError as error:
        raise DataError(f"The stored baseline is damaged ({error}). Reset it.") from error
    raise DataError(
        f"The stored baseline has format {version}, and this edgediag reads {FORMAT_VERSION}. "
        "Use the edgediag that wrote it, or reset it."
    )
