"""Joining the envelopes of consecutive measurements, at even steps of the shaft's angle."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct, structs

from edgediag.arrays import Float32Array
from edgediag.diagnosis.averaging import Averager
from edgediag.diagnosis.measurement import Measurement
from edgediag.diagnosis.order_spectra import OrderSpectra, order_spectra
from edgediag.diagnosis.runs import Run
from edgediag.signal.spectra import fast_length, medians
from edgediag.signal.tracking import follow_speed

_STEADY_SHARE, _MOVED_SHARE = 0.001, 0.05
_SLOWEST_HZ = 0.2
# A followed speed that varies less shows only its own error.
_SCATTER_SHARE = 0.0007
# Following the speed sharpens even noise a little.
_SHARPER = 1.1


class Stretch(Struct, frozen=True, eq=False, dict=True):
    """What is examined at one time."""

    runs: tuple[Run, ...]
    rate_hz: float
    channels: tuple[str, ...]
    bands_hz: tuple[tuple[float, float], ...]
    kurtosis: Float32Array
    averager: Averager

    @property
    def longest_s(self) -> float:
        """The duration of its longest run."""
        return self._longest.length / self.rate_hz

    @cached_property
    def signalled_hz(self) -> float | None:
        """The mean speed, if a speed signal gives all of it and the shaft never stands."""
        known = [run.turns for run in self.runs if run.turns is not None]
        if len(known) < len(self.runs) or any(np.diff(each).min() <= 0 for each in known):
            return None
        values = sum(run.length for run in self.runs)
        mean_hz = float(sum(each[-1] for each in known) * self.rate_hz / values)
        return mean_hz if mean_hz >= _SLOWEST_HZ else None

    def sharpest_spectra(
        self, plain: OrderSpectra, shaft_hz: float, range_rpm: tuple[float, float] | None
    ) -> OrderSpectra:
        """Its `plain` ones or, if sharper, those tracked by the speed signal or in a range."""
        if not (runs := self._tracked(shaft_hz, range_rpm)):
            return plain
        tracked = structs.replace(self, runs=runs).spectra(1 / plain.resolution_hz, shaft_hz)
        sharper = tracked.sharpness() > _SHARPER * plain.sharpness()
        # A series that does not follow the speed is sharpest untracked, and is no part's.
        return tracked if sharper or self._signalled_spread() > _MOVED_SHARE else plain

    def _signalled_spread(self) -> float:
        """The range of the signalled speed, as a share of its mean."""
        if not (mean_hz := self.signalled_hz):
            return 0
        known = [(run.length, run.turns) for run in self.runs if run.turns is not None]
        speeds = np.concatenate([np.diff(t) * len(t[1:]) / length for length, t in known])
        return float(np.ptp(speeds)) * self.rate_hz / mean_hz

    def _tracked(self, shaft_hz: float, range_rpm: tuple[float, float] | None) -> tuple[Run, ...]:
        if mean_hz := self.signalled_hz:
            per_turn = self.rate_hz / mean_hz
            if self._signalled_spread() < _STEADY_SHARE:
                return ()
            return tuple(e.at(e.turns * per_turn) for e in self.runs if e.turns is not None)
        if range_rpm is None:
            return ()
        run = self._longest
        # Those of one width share no noise. The narrowest would add more time than evidence.
        bands = slice(len(self.bands_hz) // 4, len(self.bands_hz) // 2 or 1)
        envelopes = np.vstack([run.rows(axis)[bands].copy() for axis in range(len(self.channels))])
        ratio = range_rpm[1] / range_rpm[0]
        turns = follow_speed(envelopes, run.low_bands(), self.rate_hz / shaft_hz, ratio)
        return () if turns is None or np.diff(turns).std() < _SCATTER_SHARE else (run.at(turns),)

    @property
    def _longest(self) -> Run:
        return max(self.runs, key=lambda run: run.length)

    def spectra(self, frame_s: float, shaft_hz: float) -> OrderSpectra:
        """In frames of at most `frame_s`."""
        frame = fast_length(round(min(frame_s, self.longest_s) * self.rate_hz))
        powers, averages = self.averager.mean_power(self.runs, frame)
        return order_spectra(
            self.channels,
            powers,
            frame,
            averages,
            self._longest.low_bands(),
            self.rate_hz,
            shaft_hz,
            self.bands_hz,
            self.kurtosis,
        )


def join(measurements: Sequence[Measurement], averager: Averager | None = None) -> Stretch | None:
    """The axes that were demodulated most of the time, over the times when all of them were."""
    counts = np.sum([[a.envelopes is not None for a in each.axes] for each in measurements], axis=0)
    working = np.flatnonzero(2 * counts > len(measurements)).tolist()
    groups: list[list[Measurement]] = [[]]
    for measurement in measurements:
        usable = bool(working) and all(measurement.axes[at].envelopes for at in working)
        groups += [] if measurement.joined and usable else [[]]
        groups[-1] += [measurement] * usable
    if not (groups := [each for each in groups if each]):
        return None
    used = [each for group in groups for each in group]
    longest = max(used, key=lambda each: each.seconds)
    envelopes = longest.axes[working[0]].envelopes
    assert envelopes
    kurtosis = [[e.kurtosis for at in working if (e := each.axes[at].envelopes)] for each in used]
    return Stretch(
        runs=tuple(Run(group, working) for group in groups),
        rate_hz=envelopes.steps.shape[1] / longest.seconds,
        channels=tuple(longest.axes[at].axis.name for at in working),
        bands_hz=envelopes.bands_hz,
        kurtosis=medians(np.transpose(kurtosis, (1, 2, 0))),
        averager=averager or Averager(),
    )
