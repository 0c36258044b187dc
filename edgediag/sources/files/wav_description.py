"""What a WAV header has no field for, kept as JSON in the file's comment."""

from typing import Any, Self

import msgspec

from edgediag.errors import DataError
from edgediag.signal.frames import Frame

_VERSION_KEY, _VERSION = "edgediag", 1
# libsndfile skips a comment of 2,048 bytes or more.
_MAX_BYTES = 2040


class Description(msgspec.Struct, frozen=True, omit_defaults=True):
    """The exact rate, a name and a unit for each channel, and a remark for people."""

    rate_hz: float
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    note: str = ""
    machine: dict[str, Any] = {}
    """Keywords of `Machine`, and under `description` what its file holds."""

    @classmethod
    def of(cls, frame: Frame) -> Self:
        """The description of a file that holds such frames."""
        return cls(frame.rate_hz, frame.channels, frame.units or (None,) * len(frame.channels))

    @classmethod
    def from_comment(cls, comment: str) -> Self | None:
        """None for a comment that someone else wrote."""
        try:
            fields = msgspec.json.decode(comment, type=dict)
            if fields.get(_VERSION_KEY, _VERSION) != _VERSION:
                raise DataError("it was recorded by a later edgediag. Update edgediag.")
            return msgspec.convert(fields, cls) if _VERSION_KEY in fields else None
        except msgspec.DecodeError:
            return None

    def to_comment(self) -> str:
        """One line of JSON."""
        text = msgspec.json.encode({_VERSION_KEY: _VERSION, **msgspec.to_builtins(self)})
        if len(text) > _MAX_BYTES and self.machine:
            speed = {"rpm": self.machine.get("rpm")} if len(self.machine) > 1 else {}
            return msgspec.structs.replace(self, machine=speed).to_comment()
        if len(text) > _MAX_BYTES:
            raise DataError(
                f"The names and units of {len(self.channels)} channels do not fit in a WAV file's "
                "comment. Shorten them, or choose fewer channels.",
                setting="channel",
            )
        return text.decode()
