"""Lines that each hold a whole buffer of interleaved axes, as ST's NanoEdge data logger prints."""

import numpy as np

from edgediag.errors import UsageError
from edgediag.sources.text.layouts import Rows

MIN_BUFFER_VALUES = 32
"""A line with this many values is a buffer, not one sample of as many channels."""


def count_axes(lines: Rows, stated: int | None) -> int:
    """The axes in each line. The logger's buffers hold a power of two of samples."""
    values = lines.shape[1]
    if stated is not None:
        if values % stated:
            raise UsageError(
                f"Each line holds {values:,} values, which {stated} axes do not divide. "
                "Correct --axes."
            )
        return stated
    axes = 3 if values % 3 == 0 else 1
    if (values // axes).bit_count() != 1 or _alternates(lines.reshape(-1, 2, axes)):
        raise UsageError(
            f"Each line holds a buffer of {values:,} values, and does not say how many axes it "
            "interleaves. Give --axes N, and --rate HZ."
        )
    return axes


def _alternates(pairs: Rows) -> bool:
    """Whether odd and even samples differ in offset or level, as those of two sensors would."""
    with np.errstate(all="ignore"):
        means, levels = pairs.mean(axis=0), pairs.std(axis=0)
        apart = np.abs(means[0] - means[1]) > levels.mean(axis=0)
        return bool((apart | (levels.max(axis=0) > 2 * levels.min(axis=0))).any())
