"""The confusion matrix."""

import math

import numpy as np
from matplotlib.figure import Figure

from edgediag.reports.charts import INK, Chart, draw_chart, is_narrow
from edgediag_export.figures.keys import numbered
from edgediag_export.training.metrics import Metrics

_CHARACTER_INCHES = 0.075
_LARGEST_CELL_INCHES = 0.7
_LINE_INCHES = 0.15
_SMALLEST_FONT_POINTS = 5.5


def confusion_chart(metrics: Metrics, title: str = "Confusion matrix") -> Chart:
    """Each true class's windows, in percent by the class that they were given."""
    classes = len(metrics.labels)
    shares = 100 * metrics.confusion / np.maximum(metrics.confusion.sum(1, keepdims=True), 1)

    def draw(figure: Figure) -> None:
        names = numbered(metrics.labels, 11 if is_narrow(figure) else 36)
        room_inches = figure.get_figwidth() - 0.25 - _CHARACTER_INCHES * max(map(len, names))
        cell_inches = min(room_inches / classes, _LARGEST_CELL_INCHES, max(5 / classes, 0.2))
        figure.set_figheight(classes * cell_inches + 0.55)
        figure.set_layout_engine("compressed")
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        ticks = range(0, classes, math.ceil(_LINE_INCHES / cell_inches))
        axes.set_xticks(ticks, [str(index + 1) for index in ticks])
        axes.set_yticks(ticks, [names[index] for index in ticks])
        axes.tick_params(length=0, labelcolor=INK, labelsize=min(9, max(7, 36 * cell_inches)))
        axes.set(xlabel="Predicted class", ylabel="" if is_narrow(figure) else "True class")
        axes.grid(False)
        axes.spines[:].set(visible=True, color="#d5d9df")
        points = min(10, 31 * cell_inches)
        if points >= _SMALLEST_FONT_POINTS:
            for row, column in np.argwhere(shares):
                share = shares[row, column]
                ink = "white" if share > 55 else INK
                axes.text(
                    column, row, _percent(share), c=ink, size=points, ha="center", va="center"
                )

    caption = (
        "A row is a true class, and its cells are the percentages of its windows that were given "
        "each class. An empty cell has none."
    )
    return draw_chart(title, caption, draw)


def _percent(share: float) -> str:
    """Rounded, but never so that a mistake disappears."""
    if share < 1:
        return "<1"
    return ">99" if 99 < share < 100 else f"{share:.0f}"
