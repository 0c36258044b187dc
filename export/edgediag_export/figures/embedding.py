"""t-SNE: how well a stage of a network keeps the classes apart."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits
from torch import nn

from edgediag.arrays import Float32Array
from edgediag.reports.charts import Chart, draw_chart, is_narrow
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.figures.keys import add_legend, colour, marker, numbered
from edgediag_export.figures.stages import LAST_FEATURES, stage_output
from edgediag_export.models.standardise import Scale, standardise

MOST_WINDOWS = 500
_FEWEST_WINDOWS = 5
_MOST_VALUES = 8192
_PERPLEXITY = 30


def tsne_chart(
    network: nn.Module,
    windows: LabelledWindows,
    labels: Sequence[str],
    stage: str = LAST_FEATURES,
    *,
    seed: int = 0,
    title: str = "",
    scale: Scale = standardise,
) -> Chart | str:
    """A point for each of at most `MOST_WINDOWS` windows, or a sentence on why there is none."""
    shown = windows.balanced(MOST_WINDOWS)
    if len(shown) < _FEWEST_WINDOWS:
        return f"There is no t-SNE of {stage}: it needs {_FEWEST_WINDOWS} windows or more."
    features = _features(network, stage, shown.samples, seed, scale)
    if not np.isfinite(features).all() or not np.ptp(features, axis=0).any():
        return f"There is no t-SNE of {stage}: its output does not tell one window from another."
    points = embed(features, seed)
    present = np.unique(shown.labels).tolist()

    def draw(figure: Figure) -> None:
        if is_narrow(figure):
            figure.set_figheight(3.4)
        axes = figure.subplots()
        handles = [
            axes.scatter(
                points[shown.labels == index, 0],
                points[shown.labels == index, 1],
                s=16 if is_narrow(figure) else 28,
                color=colour(index),
                marker=marker(index),
                alpha=0.8,
                linewidths=0,
            )
            for index in present
        ]
        axes.set(xticks=[], yticks=[], xmargin=0.05)
        axes.spines[:].set(visible=True, color="#d5d9df")
        names = numbered(labels, 14 if is_narrow(figure) else 30)
        add_legend(figure, handles, [names[index] for index in present])

    caption = (
        f"{len(shown):,} windows, by true class. Near points have like values at this stage; the "
        "size of a cluster and the distance between two mean little."
    )
    return draw_chart(title or f"t-SNE of {stage}", caption, draw, 4)


def embed(features: Float32Array, seed: int) -> Float32Array:
    """Two coordinates for each row."""
    centred = features - features.mean(0)
    tsne = TSNE(
        perplexity=min(_PERPLEXITY, (len(features) - 1) / 3),
        init="pca" if features.shape[1] > 1 else "random",
        random_state=seed % 2**32,
    )
    # The number of threads changes the order of sums, and t-SNE magnifies any difference.
    with threadpool_limits(1):
        points: Float32Array = tsne.fit_transform(centred / np.abs(centred).max())
    return points


def _features(
    network: nn.Module, stage: str, windows: Float32Array, seed: int, scale: Scale
) -> Float32Array:
    """A row a window. A random part of a large output keeps its distances in proportion."""
    size = math.prod(stage_output(network, stage, windows[0]).shape)
    kept = np.random.default_rng(seed).choice(size, min(size, _MOST_VALUES), replace=False)
    return np.stack([stage_output(network, stage, each, scale).ravel()[kept] for each in windows])
