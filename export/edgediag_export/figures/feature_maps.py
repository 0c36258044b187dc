"""Heat maps of what a stage of a network gives for one window of each class."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from torch import nn

from edgediag.arrays import Float32Array
from edgediag.reports.charts import INK, Chart, draw_chart, is_narrow
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.figures.keys import numbered
from edgediag_export.figures.stages import stage_output
from edgediag_export.models.standardise import Scale, standardise

MOST_CLASSES = 24
_CLIPPED_PERCENTILE = 99


def feature_map_chart(
    network: nn.Module,
    windows: LabelledWindows,
    labels: Sequence[str],
    stage: str,
    title: str = "",
    scale: Scale = standardise,
) -> Chart:
    """The middle window of each class at this stage, all on one colour scale."""
    present = np.unique(windows.labels).tolist()
    shown = present[:MOST_CLASSES]
    outputs = []
    for index in shown:
        rows = np.flatnonzero(windows.labels == index)
        output = stage_output(network, stage, windows.samples[rows[len(rows) // 2]], scale)
        outputs.append(np.atleast_2d(output.squeeze()))
    maps = np.stack([output.reshape(-1, output.shape[-1]) for output in outputs])
    colours = _colour_scale(maps)
    is_flat = maps.shape[1] == 1

    def draw(figure: Figure) -> None:
        names = numbered(labels, 14 if is_narrow(figure) else 28)
        image = (_strips if is_flat else _panels)(figure, maps, [names[i] for i in shown], colours)
        bar = figure.colorbar(image, ax=figure.axes, location="bottom", aspect=40, pad=0.02)
        bar.ax.spines[:].set_visible(False)
        bar.ax.xaxis.set_major_locator(MaxNLocator(5))

    if is_flat:
        caption = f"A row is the {maps.shape[2]:,} values for one window of its class."
    else:
        caption = (
            f"One window of each class, {maps.shape[1]:,} rows by {maps.shape[2]:,} columns. After "
            "a convolution, rows are channels and columns are time; among tokens, a row is a token."
        )
    caption += f" The largest {100 - _CLIPPED_PERCENTILE}% of values are off the colour scale."
    if len(shown) < len(present):
        caption += f" Only the first {len(shown)} of {len(present)} classes are shown."
    return draw_chart(title or f"Feature maps of {stage}", caption, draw)


def _colour_scale(maps: Float32Array) -> dict[str, Any]:
    """White is zero. The largest values are clipped, or a few impacts would wash out the rest."""
    sizes = np.abs(maps[np.isfinite(maps) & (maps != 0)])
    limit = np.percentile(sizes, _CLIPPED_PERCENTILE) if sizes.size else 1
    if (maps < 0).any():
        return {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
    return {"cmap": "Reds", "vmin": 0, "vmax": limit}


def _strips(
    figure: Figure, maps: Float32Array, names: list[str], colours: dict[str, Any]
) -> AxesImage:
    figure.set_figheight(0.25 * len(maps) + 0.9)
    axes = figure.subplots()
    axes.set_yticks(range(len(maps)), names, color=INK)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.grid(False)
    return axes.imshow(maps[:, 0], aspect="auto", interpolation="none", **colours)


def _panels(
    figure: Figure, maps: Float32Array, names: list[str], colours: dict[str, Any]
) -> AxesImage:
    if is_narrow(figure):
        columns = 1 if len(maps) <= 4 else 2
    else:
        columns = 2 if len(maps) == 4 else min(len(maps), 3)
    rows = math.ceil(len(maps) / columns)
    figure.set_figheight(rows * (1.3 if is_narrow(figure) else 1.8) + 0.6)
    for place, (values, name) in enumerate(zip(maps, names, strict=True), 1):
        axes = figure.add_subplot(rows, columns, place)
        image = axes.imshow(values, aspect="auto", interpolation_stage="data", **colours)
        axes.set_title(name, size=9, loc="left", pad=3)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#d5d9df")
    return image
