"""What a recording holds, found in one pass and constant memory."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from edgediag.signal.frames import Gap
from edgediag.signal.roles import Role, roles_of
from edgediag.sources.files import open_readers
from edgediag.sources.files.reader import Reader, first_stretch


class Survey(Struct, frozen=True, kw_only=True, tag="recording"):
    """A recording's shape, and for each channel its level about the mean and its bad samples."""

    rate_hz: float | None
    samples: int
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    roles: tuple[Role, ...]
    rms: tuple[float | None, ...]
    not_finite: tuple[int, ...]
    gaps: int
    lost_samples: int
    first_channel: int
    why_no_rate: str | None
    left_out: tuple[str, ...]


def survey(path: Path, axes: int | None = None) -> list[Survey]:
    """Read through each set of channels that share a rate and a length."""
    with open_readers(path, axes) as readers:
        return [_survey(reader) for reader in readers]


def _survey(reader: Reader) -> Survey:
    # Samples are counted, since a header may promise more.
    samples = gaps = lost_samples = 0
    counts, sums, squares = np.zeros((3, len(reader.channels)))
    start, blocks = first_stretch(reader.blocks, len(reader.channels))
    for block in blocks:
        if isinstance(block, Gap):
            gaps += 1
            lost_samples += block.lost_samples or 0
            continue
        finite = np.isfinite(block)
        values = np.where(finite, block, 0).astype(np.float64)
        samples += len(block)
        counts += finite.sum(axis=0)
        sums += values.sum(axis=0)
        squares += np.square(values).sum(axis=0)
    return Survey(
        rate_hz=reader.rate_hz,
        samples=samples,
        channels=reader.channels,
        units=reader.units,
        roles=roles_of(reader.channels, reader.units, start),
        rms=tuple(
            float(max(square / count - (total / count) ** 2, 0) ** 0.5) if count else None
            for count, total, square in zip(counts, sums, squares, strict=True)
        ),
        not_finite=tuple(samples - int(count) for count in counts),
        gaps=gaps,
        lost_samples=lost_samples,
        first_channel=reader.first_channel,
        why_no_rate=reader.why_no_rate or None,
        left_out=reader.left_out,
    )
