"""The sizes of the lines by which the rotor, the drive and the flow are judged, on each axis."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct

from edgediag.arrays import Float64Array
from edgediag.diagnosis.averaging import PADDING
from edgediag.diagnosis.findings import Line
from edgediag.diagnosis.lines import Lines, Peak, velocity_gains
from edgediag.diagnosis.order_spectra import OrderSpectra
from edgediag.diagnosis.owners import Forcing
from edgediag.diagnosis.velocity import HIGH_HZ, LOW_HZ, mm_s_factor
from edgediag.machine.forcing import Source
from edgediag.signal.segments import Axis

_HIGHER_ORDERS = (0.5, 1.5, 2.5, 3, 4, 5, 6, 7, 8)
_BELT_HARMONICS = 4
_TONE_SIGMAS = 4.0
_SLIGHT_SHARE, _SLIGHT_MM_S = 0.25, 0.15
_WIDTH_SHARE = 0.01
_ACROSS = np.linspace(-0.5, 0.5, 9)
# A Hann window's peak, squared and summed over padded bins, is this many times a sine's power.
_BINS_A_TONE = 2 * 1.5 * PADDING
_HIDING_BINS, _RESOLVED_BINS = 2.5, 4
# These follow a shaft whose speed wanders, so they are summed over a window and not peak by peak.
_WINDOWED = (Source.SHAFT, Source.VANES, Source.GEAR)
# A mesh lies so high, and sidebands are so small, that they never make much of the velocity.
_NEVER_SLIGHT = (Source.GEAR, Source.POLE_PASS)


class Symptom(Struct, frozen=True, kw_only=True):
    """One line or family of lines on one axis."""

    name: str
    """Also that under which a baseline keeps it."""
    velocity: float
    """RMS, in mm/s if the unit is calibrated."""
    slight: bool
    """Whether it is too small a part of the vibration to matter, however much it has grown."""
    lines: tuple[Line, ...]
    """Those that stand clear of the noise, the tallest first."""


Symptoms = Mapping[str, Mapping[str, Symptom]]
"""By axis and by name."""
_Family = tuple[Sequence[Forcing], list[float]]
"""Who owns it, and where its lines lie."""


def measure_symptoms(spectra: OrderSpectra, axes: Sequence[Axis], lines: Lines) -> Symptoms:
    """Empty without a speed to go by."""
    if not lines.shafts_hz:
        return {}
    families, units = dict(_families(lines)), {each.name: each.unit for each in axes}
    return {
        channel: dict(_AxisSpectrum(spectra, lines, channel, units[channel]).symptoms(families))
        for channel in spectra.channels
    }


def _families(lines: Lines) -> Iterator[tuple[str, _Family]]:
    table = lines.owners.table
    wheels_hz = [each.hz for each in table if each.source in (Source.GEAR, Source.VANES)]
    for each in table:
        places = list(each.places())
        match each.source:
            case Source.SHAFT:
                others = (e for e in table if e.source is Source.SHAFT and e is not each)
                others_hz = [*wheels_hz, *(n * e.hz for e in others for n in (1, 2))]
                higher_hz = (order * each.hz for order in _HIGHER_ORDERS)
                own_hz = [
                    hz
                    for hz in higher_hz
                    if all(abs(hz / e - 1) > 2 * _WIDTH_SHARE for e in others_hz)
                ]
                yield f"1x of {each.part}", ([each], [each.hz])
                yield f"2x of {each.part}", ([each], [2 * each.hz])
                yield f"harmonics of {each.part}", ([each], own_hz)
            case Source.GEAR:
                yield f"mesh of {each.part}", ([each], [each.hz])
                yield (
                    f"sidebands of {each.part}",
                    ([each], [hz for n, side, hz in places if side and n == 1]),
                )
            case Source.VANES | Source.WHIRL:
                yield f"{each.source} of {each.part}", ([each], [each.hz])
            case Source.BELT:
                yield (
                    f"{each.source} of {each.part}",
                    ([each], [hz for *_, hz in places[:_BELT_HARMONICS]]),
                )
            case Source.POLE_PASS if each.hz >= _RESOLVED_BINS * lines.resolution_hz:
                yield each.source.value, ([each], [hz for *_, hz in places])
    supplies = [each for each in table if each.source is Source.SUPPLY]
    yield Source.SUPPLY.value, (supplies, [each.hz for each in supplies])


class _AxisSpectrum:
    def __init__(self, spectra: OrderSpectra, lines: Lines, channel: str, unit: str | None) -> None:
        self._spectra, self._lines, self._channel = spectra, lines, channel
        self._row, self._shaft_hz = (
            spectra.channels.index(channel),
            next(iter(lines.shafts_hz.values())),
        )
        self._frequencies_hz = spectra.step_hz * np.arange(1.0, spectra.amplitudes.shape[1])
        sizes = spectra.amplitudes[self._row, 1:] * velocity_gains(self._frequencies_hz, unit)
        self._sums = np.append(0, np.cumsum(sizes**2 / _BINS_A_TONE))
        whole = self._square(np.array([min(LOW_HZ, 0.8 * self._shaft_hz)]), np.array([HIGH_HZ]))
        self._least = max(
            _SLIGHT_SHARE * math.sqrt(whole[0]), _SLIGHT_MM_S * bool(mm_s_factor(unit))
        )

    def symptoms(self, families: Mapping[str, _Family]) -> Iterator[tuple[str, Symptom]]:
        for name, (owners, places_hz) in families.items():
            source = owners[0].source
            measure = self._in_windows if source in _WINDOWED else self._by_peaks
            size, lines = measure(owners, [hz for hz in places_hz if 0 < hz < self._spectra.top_hz])
            if size:
                lines.sort(key=lambda each: each.depth, reverse=True)
                slight = size < self._least and source not in _NEVER_SLIGHT
                yield name, Symptom(name=name, velocity=size, slight=slight, lines=tuple(lines))

    def _in_windows(
        self, owners: Sequence[Forcing], places: list[float]
    ) -> tuple[float, list[Line]]:
        """All that lies at these places, less the share of any peak that is another's."""
        spectra, places_hz, lines, total = self._spectra, np.array(places), [], 0.0
        reaches_hz = np.maximum(_WIDTH_SHARE * places_hz, 1.6 * spectra.resolution_hz)
        reaches_hz = np.minimum(reaches_hz, owners[0].carrier_hz / 4)
        squares = self._square(places_hz - reaches_hz, places_hz + reaches_hz)
        near = spectra.bins(places_hz[:, None] + reaches_hz[:, None] * _ACROSS)
        heights = spectra.direct_sigmas[self._row, near].max(axis=1, initial=0)
        for hz, reach_hz, square, sigmas in zip(
            places, reaches_hz.tolist(), squares.tolist(), heights.tolist(), strict=True
        ):
            peaks = self._lines.near(self._channel, hz, reach_hz + spectra.resolution_hz)
            own = [each for each in peaks if not _is_anothers(each, owners[0])]
            if len(own) < len(peaks):
                square = (
                    square * _power(own) / _power(peaks)
                    or self._lines.noise(self._channel, hz) ** 2
                )
            if sigmas >= _TONE_SIGMAS and (own or not peaks):
                lines.append(self._line(hz, math.sqrt(square), sigmas))
            total += square
        return math.sqrt(total), lines

    def _by_peaks(self, owners: Sequence[Forcing], places: list[float]) -> tuple[float, list[Line]]:
        """The peaks that are its own, or with none the most that these places could hold."""
        lines, whirls = self._lines, owners[0].source is Source.WHIRL
        own = [
            peak
            for peak in lines.peaks[self._channel]
            if (
                peak.leader in owners
                or (whirls and not peak.leader and any(e.forcing in owners for e in peak.owners))
            )
            and any(abs(peak.hz / hz - 1) <= _WIDTH_SHARE + owners[0].spread for hz in places)
        ]
        noise = sum(lines.noise(self._channel, hz) ** 2 for hz in places)
        if not own:
            # Another's peak may hide it, and a longer stretch that parts them shows no growth.
            reach_hz = _HIDING_BINS * lines.resolution_hz
            noise += sum(_power(lines.near(self._channel, hz, reach_hz)) for hz in places)
        found = [self._line(e.hz, e.velocity, 3 * (e.prominence ** (1 / 3) - 1)) for e in own]
        return math.sqrt(_power(own) + noise), found

    def _square(self, lows_hz: Float64Array, highs_hz: Float64Array) -> Float64Array:
        firsts, ends = map(self._frequencies_hz.searchsorted, (lows_hz, highs_hz))
        return np.asarray(self._sums[ends] - self._sums[firsts])

    def _line(self, hz: float, velocity: float, sigmas: float) -> Line:
        return Line(
            round(hz, 2), float(f"{velocity:.3g}"), round(sigmas, 1), round(hz / self._shaft_hz)
        )


def _is_anothers(peak: Peak, forcing: Forcing) -> bool:
    """Two gears that mesh share their lines."""
    leader = peak.leader
    return bool(leader and leader != forcing and not leader.source is forcing.source is Source.GEAR)


def _power(peaks: Sequence[Peak]) -> float:
    return sum(each.velocity**2 for each in peaks)
