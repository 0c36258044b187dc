"""A published table or figure: how it was made, and what it says."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from edgediag_export.experiments.study import Cell, Study


@dataclass(frozen=True)
class Size:
    """A network's parameters, and its operations on one window in millions."""

    parameters: int
    mflops: float


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Published scores are in percent, and only those that the paper's text gives."""

    name: str
    title: str
    study: Study
    dataset: str | None
    """None for a table that only counts."""
    accuracies: Mapping[Cell, float] = field(default_factory=dict)
    f1_scores: Mapping[Cell, float] = field(default_factory=dict)
    sizes: Mapping[str, Size] = field(default_factory=dict)
    counted_classes: int = 0
    """The head that the published sizes fit."""
    remark: str = ""
