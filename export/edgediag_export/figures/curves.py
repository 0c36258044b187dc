"""Line charts: training by epoch, and accuracy against noise or the size of the training set."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edgediag.reports.charts import MUTED, Chart, draw_chart, is_narrow
from edgediag_export.figures.keys import add_legend, colour, marker, shortened

if TYPE_CHECKING:
    from edgediag_export.training.fitting import Epoch

_MOST_MARKED_EPOCHS = 30
_SPREAD = "A point is the mean of its runs, and a bar one standard deviation either way."


def training_chart(
    history: Sequence["Epoch"], title: str = "Training curves", caption: str = ""
) -> Chart:
    """Losses and validation accuracy by epoch, with the last `best` epoch marked as kept."""
    numbers = [epoch.number for epoch in history]
    kept = [epoch.number for epoch in history if epoch.best][-1:]
    line = ".-" if len(history) <= _MOST_MARKED_EPOCHS else "-"

    def draw(figure: Figure) -> None:
        if is_narrow(figure):
            figure.set_figheight(4)
        loss, accuracy = figure.subplots(*((2, 1) if is_narrow(figure) else (1, 2)))
        curves = [
            (loss, [epoch.training_loss for epoch in history], colour(0)),
            (loss, [epoch.validation_loss for epoch in history], colour(1)),
            (accuracy, [100 * epoch.validation_accuracy for epoch in history], colour(1)),
        ]
        handles = [axes.plot(numbers, y, line, color=ink, lw=1.3)[0] for axes, y, ink in curves][:2]
        for axes, quantity in ((loss, "Loss"), (accuracy, "Accuracy (%)")):
            axes.set(xlabel="Epoch", ylabel=quantity, xmargin=0.03)
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            marks = [axes.axvline(number, color=MUTED, linestyle="--") for number in kept]
        loss.set_ylim(bottom=0)
        _set_accuracy_range(accuracy)
        names = ["Training", "Validation", *(f"Kept: epoch {number}" for number in kept)]
        add_legend(figure, handles + marks, names)

    return draw_chart(title, caption, draw)


def snr_chart(
    accuracies: Mapping[str, Mapping[float | None, Sequence[float]]],
    title: str = "Accuracy against noise",
) -> Chart:
    """A line for each model, from each run's accuracy (0 to 1) by SNR in dB. None is clean."""
    levels = {level for runs in accuracies.values() for level in runs}
    noisy = sorted(level for level in levels if level is not None)
    ticks = {level: f"{level:g}".replace("-", "\N{MINUS SIGN}") for level in noisy}
    clean_at = noisy[-1] + ((noisy[-1] - noisy[0]) / 4 or 1) if noisy else 0.0
    if None in levels:
        ticks[clean_at] = "clean"
    placed = {
        name: {clean_at if level is None else level: each for level, each in runs.items()}
        for name, runs in accuracies.items()
    }
    return _accuracy_chart(title, "Signal-to-noise ratio (dB)", placed, ticks, clean_at)


def sample_size_chart(
    accuracies: Mapping[str, Mapping[int, Sequence[float]]],
    title: str = "Accuracy against sample size",
    quantity: str = "Windows of each class",
) -> Chart:
    """A line for each model, from each run's accuracy (0 to 1) by number of windows."""
    placed = {name: {float(n): runs[n] for n in runs} for name, runs in accuracies.items()}
    ticks = {size: f"{size:,.0f}" for runs in placed.values() for size in runs}
    return _accuracy_chart(title, quantity, placed, ticks)


def _accuracy_chart(
    title: str,
    quantity: str,
    accuracies: Mapping[str, Mapping[float, Sequence[float]]],
    ticks: Mapping[float, str],
    off_scale: float | None = None,
) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        handles = []
        for index, runs in enumerate(accuracies.values()):
            x, ink = np.array(sorted(runs)), colour(index)
            means = np.array([100 * np.mean(runs[each]) for each in x])
            on_scale = x != off_scale
            axes.plot(x, means, ":", color=ink, lw=1.3)
            axes.plot(x[on_scale], means[on_scale], color=ink, lw=1.3)
            handles += axes.plot(x, means, marker(index), color=ink, markersize=4.5)
            for each, mean in zip(x, means, strict=True):
                if len(runs[each]) > 1:
                    spread = 100 * np.std(runs[each], ddof=1)
                    axes.errorbar(each, mean, spread, color=ink, capsize=2, alpha=0.6)
        axes.set(xlabel=quantity, ylabel="Accuracy (%)", xmargin=0.04)
        _set_accuracy_range(axes)
        _set_ticks(axes, ticks, 11 if is_narrow(figure) else 28)
        if len(accuracies) > 1:
            add_legend(figure, handles, [shortened(name, 40) for name in accuracies])

    repeated = any(len(each) > 1 for runs in accuracies.values() for each in runs.values())
    return draw_chart(title, _SPREAD if repeated else "", draw, 3)


def _set_accuracy_range(axes: Axes) -> None:
    """At least ten points tall, so that a difference of a few windows does not look large."""
    low, high = axes.get_ylim()
    top = min(max(high + 1, 10), 101)
    axes.set_ylim(max(-1, min(low, top - 11)), top)


def _set_ticks(axes: Axes, ticks: Mapping[float, str], most: int) -> None:
    """A tick at each measured value, but for those too close to the next."""
    kept: list[float] = []
    for place in sorted(ticks, reverse=True):
        if not kept or kept[-1] - place >= (max(ticks) - min(ticks)) / most:
            kept.append(place)
    axes.set_xticks(kept, [ticks[place] for place in kept])
