"""Telling many classes or models apart: names, colours, markers and legends."""

import math
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from edgediag.reports.charts import SIGNAL, is_narrow, plain

_COLOURS = (SIGNAL, "#e07b00", "#1a8f4a", "#c9302c", "#8559b5", "#7a5230", "#e05fb0", "#17a9bd")
# One fewer than the colours, so that a pair comes round again only after 56.
_MARKERS = "os^Dv<>"
_LEGEND_ROW_INCHES = 0.2


def colour(index: int) -> str:
    """The colour of a class or model."""
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    """The marker of a class or model."""
    return _MARKERS[index % len(_MARKERS)]


def shortened(name: str, most_characters: int) -> str:
    """A name without its middle if it is too long, since names differ at either end."""
    if len(name) > most_characters:
        start = (most_characters - 1) // 2
        name = f"{name[:start]}…{name[start + 1 - most_characters :]}"
    return plain(name, most_characters)


def numbered(labels: Sequence[str], most_characters: int) -> list[str]:
    """Such as `2. inner_race`. The number tells apart names that are shortened alike."""
    return [f"{n}. {shortened(label, most_characters)}" for n, label in enumerate(labels, 1)]


def add_legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Put a legend under the plots, and make the figure taller by as much."""
    characters_across = 50 if is_narrow(figure) else 125
    columns = min(len(names), max(1, characters_across // (max(map(len, names)) + 7)))
    rows = math.ceil(len(names) / columns)
    figure.set_figheight(figure.get_figheight() + rows * _LEGEND_ROW_INCHES)
    legend = figure.legend(
        handles,
        ["-"] * len(names),
        loc="outside lower center",
        ncols=columns,
        markerscale=1.4,
        columnspacing=1.2,
        handletextpad=0.4,
    )
    # Given to `legend` itself, a name that begins with an underscore may be left out.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
