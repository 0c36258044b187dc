"""A monitor's measurements, in the forms that are shown and stored."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np

from edgediag.diagnosis.combs import strike_orders
from edgediag.diagnosis.monitor import Monitor
from edgediag.diagnosis.reading import Figures
from edgediag.service.records import Envelope, TrendRow

TREND_ROW_S = 60.0
_ENVELOPE_VALUES = 400
_WORST_LAST = ("offline", "stopped", "learning", "ok", "sensor_fault", "warning", "alarm")
_TRENDED = ("rms", "peak", "kurtosis", "velocity_mm_s", "rpm", "rise_db")


def measured(figures: Figures) -> dict[str, Any]:
    """One reading, as fields of a `PointView`."""
    levels = figures.levels
    numbers = {
        **{
            name: getattr(levels, name, None)
            for name in ("rms", "peak", "crest_factor", "kurtosis")
        },
        "velocity_mm_s": figures.velocity.mm_s,
        "rpm": figures.rpm,
        "rise_db": figures.rise_db,
    }
    known = {name: value for name, value in numbers.items() if value is not None}
    short = {name: float(f"{value:.6g}") for name, value in known.items() if math.isfinite(value)}
    return {**short, "zone": figures.velocity.zone}


def envelope_of(monitor: Monitor, time: float) -> Envelope | None:
    """The latest envelope spectrum, thinned so that every peak keeps its height."""
    evidence, orders = monitor.evidence, monitor.settings.facts.orders
    if not (evidence and evidence.spectrum and orders):
        return None
    depths, frequencies_hz = evidence.spectrum.depths, evidence.spectrum.frequencies_hz
    group = math.ceil(len(depths) / _ENVELOPE_VALUES)
    # Each value stands for the bins either side of it.
    starts = np.maximum(np.arange(0, len(depths), group) - group // 2, 0)
    shaft_hz = evidence.shaft_hz or (monitor.figures.rpm or 0) / 60
    faults = strike_orders(orders) if shaft_hz else {}
    return Envelope(
        time=time,
        step_hz=group * float(frequencies_hz[1] - frequencies_hz[0]),
        depths=tuple(np.maximum.reduceat(depths, starts).astype(float).round(5).tolist()),
        faults_hz={fault: round(order * shaft_hz, 2) for fault, order in faults.items()},
    )


class Minute:
    """Gathers readings into a row: the worst state, the highest peak, and medians of the rest."""

    def __init__(self) -> None:
        self._states: set[str] = set()
        self._values: dict[str, list[float]] = {}

    def add(self, state: str, fields: dict[str, Any]) -> None:
        """Count a reading, or with no fields a moment offline."""
        self._states.add(state)
        for name in fields.keys() & _TRENDED:
            self._values.setdefault(name, []).append(fields[name])

    def row(self, time: float) -> TrendRow | None:
        """None if nothing came, as between bursts."""
        if not self._states:
            return None
        figures = {
            name: float(f"{max(values) if name == 'peak' else median(values):.6g}")
            for name, values in self._values.items()
        }
        state = max(self._states, key=_WORST_LAST.index)
        return TrendRow(time=round(time, 3), state=state, **figures)


def thinned(rows: Sequence[TrendRow], most_rows: int) -> list[TrendRow]:
    """The worst row of each stretch."""
    step = math.ceil(len(rows) / most_rows) or 1
    return [
        max(rows[start : start + step], key=lambda r: (_WORST_LAST.index(r.state), r.rms or 0))
        for start in range(0, len(rows), step)
    ]
