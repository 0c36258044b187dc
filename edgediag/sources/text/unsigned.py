"""Signed counts that a program printed as unsigned, so that -1 reads as 65535."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.signal.quality import is_pulse_train
from edgediag.signal.roles import Role, role_of
from edgediag.signal.units import Heading

_BITS = (8, 10, 12, 13, 14, 16, 18, 20, 24, 32)
# A counter wraps now and then, and vibration crosses zero all the time.
_FEWEST_CROSSINGS, _FEWEST_LEVELS = 6, 8
_log = logging.getLogger(__name__)


class Unsigned(NamedTuple):
    """The columns in which half of `span` and more stands for a negative number."""

    columns: list[int]
    span: int = 0

    def signed(self, rows: Float64Array) -> Float64Array:
        """The rows as the sensor meant them."""
        if self.columns:
            rows, counts = rows.copy(), rows[:, self.columns]
            rows[:, self.columns] = counts - self.span * (2 * counts >= self.span)
        return rows


def find_unsigned(rows: Float64Array, headings: Sequence[Heading], source: object) -> Unsigned:
    """One axis that wraps shows it for all, since gravity may keep another away from zero."""
    counts = {
        at: values
        for at, column in enumerate(rows.T)
        if not (column[:64] < 0).any()
        and len(values := column[np.isfinite(column)])
        and values.min() >= 0
        and not (values % 1).any()
        and role_of(*headings[at]) is Role.VIBRATION
    }
    if not (span := max(map(_wrapping_span, counts.values()), default=0)):
        return Unsigned([])
    _log.warning(
        f"{source} prints negative counts as {span - 1} and down. They are read as signed."
    )
    fitting = (at for at, each in counts.items() if each.max() < span and _shrink(each, span) <= 1)
    return Unsigned([at for at in fitting if role_of("", None, counts[at]) != Role.COUNTER], span)


def _wrapping_span(values: Float64Array) -> int:
    span = next((1 << bits for bits in _BITS if values.max() < 1 << bits), 0)
    crossings = np.count_nonzero(np.diff(2 * values >= span))
    if crossings < _FEWEST_CROSSINGS or _shrink(values, span) > 0.55:
        return 0
    vibrates = len(np.unique(values)) >= _FEWEST_LEVELS and not is_pulse_train(values)
    return span if vibrates and role_of("", None, values) != Role.COUNTER else 0


def _shrink(values: Float64Array, span: int) -> float:
    """What is left of their spread when they are read as signed."""
    spread = values.std()
    return float((values - span * (2 * values >= span)).std() / spread) if spread else 1.0
