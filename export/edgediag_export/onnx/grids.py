"""Choosing the 256 values that an activation is rounded to."""

import numpy as np

from edgediag.arrays import Float64Array
from edgediag_export.onnx.blocks import Grid

# No more than half of the range is ever given up: the rare peaks are the impacts of a fault.
_SHARES_OF_RANGE = np.linspace(1, 0.5, 6)
# A channel that calibration barely moved may move more in service, so its gain is limited.
_LARGEST_GAIN = 16


def grid_over(low: float, high: float) -> Grid:
    """The grid that spans a range which includes zero."""
    step = float(np.float32((high - low) / 255)) or 1.0
    return Grid(step, round(-low / step))


def on_grid(values: Float64Array, grid: Grid) -> Float64Array:
    """What `values` become when quantised."""
    codes: Float64Array = np.clip(np.rint(values / grid.step), -grid.zero, 255 - grid.zero)
    return codes * grid.step


def closest_grid(values: Float64Array, low: float, high: float) -> Grid:
    """The grid within the range that best trades clipping against rounding."""
    grids = (
        grid_over(max(low, share * min(low, -high)), min(high, share * max(high, -low)))
        for share in _SHARES_OF_RANGE
    )
    return min(grids, key=lambda grid: float(np.square(on_grid(values, grid) - values).sum()))


def equalising_gains(low: Float64Array, high: Float64Array) -> Float64Array:
    """A gain for each channel that stretches its range over as much of one grid as it can."""
    spans = high - low
    if not spans.any():
        return np.ones(len(spans))
    below_zero = np.clip(np.median(-low[spans > 0] / spans[spans > 0]), 0.05, 0.95)
    needed = np.maximum(-low / below_zero, high / (1 - below_zero))
    gains: Float64Array = needed.max() / np.maximum(needed, needed.max() / _LARGEST_GAIN)
    return gains
