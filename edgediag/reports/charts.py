"""Plots in the reports' style, as images that travel inside the page."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgediag.arrays import Float32Array, Float64Array

INK, MUTED, SIGNAL = "#1d2733", "#66717f", "#1f5f99"

_WIDE_INCHES, _NARROW_INCHES = 9.0, 3.7
_MOST_COLUMNS = 1200
_STYLE: dict[str, Any] = {
    # Labels hold users' names for things, in which `$` is no formula.
    "text.parse_math": False,
    # The browser draws the text, since it has fonts for every script.
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.xmargin": 0,
    "grid.color": "#e6e9ee",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 0.8,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Chart:
    """One plot as data URIs, drawn twice so that its text is legible on a phone too."""

    title: str
    caption: str
    wide: str
    narrow: str


def draw_chart(
    title: str, caption: str, draw: Callable[[Figure], None], height_inches: float = 2.6
) -> Chart:
    """Have `draw` fill a figure of each width."""
    images = []
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for width_inches in (_WIDE_INCHES, _NARROW_INCHES):
            figure = Figure((width_inches, height_inches), layout="constrained")
            draw(figure)
            figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
            images.append("data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
    return Chart(title, caption, *images)


def is_narrow(figure: Figure) -> bool:
    """Whether this is the drawing for a phone."""
    return figure.get_figwidth() < _WIDE_INCHES


def plain(text: str, most_characters: int = 24) -> str:
    """Users' text as a label: short enough to leave room, and without what SVG cannot hold."""
    shown = "".join(each if each.isprintable() else "?" for each in text)
    return shown if len(shown) <= most_characters else "…" + shown[1 - most_characters :]


def with_unit(quantity: str, unit: str | None) -> str:
    """Such as `RMS (g)`."""
    return f"{quantity} ({plain(unit)})" if unit else quantity


def trace(axes: Axes, x: Float64Array, y: Float32Array | Float64Array) -> None:
    """A line of any length, thinned to each column's extremes so that no peak is lost."""
    if len(y) <= 2 * _MOST_COLUMNS:
        axes.plot(x, y, color=SIGNAL)
        return
    starts = np.arange(_MOST_COLUMNS) * len(y) // _MOST_COLUMNS
    extremes = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
    axes.plot(x[starts].repeat(2), extremes.ravel(), color=SIGNAL)
