"""What the reports and the status page plot: spectra with their marks and peaks, and levels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from edgediag.arrays import Float32Array, Float64Array
from edgediag.diagnosis import lines
from edgediag.diagnosis.averaging import PADDING
from edgediag.diagnosis.bearing import rate_of
from edgediag.diagnosis.examination import Examination
from edgediag.diagnosis.faults import BEARING_FAULTS, Fault
from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.measurement import Figures
from edgediag.diagnosis.order_spectra import peak_offset
from edgediag.diagnosis.owners import Forcing, Owners
from edgediag.diagnosis.velocity import HIGH_HZ, LOW_HZ, mm_s_factor
from edgediag.machine.description import Machine
from edgediag.machine.forcing import STRIKES, Source

MARKED_HARMONICS = 4
_MARKED_SIDEBANDS = 3
# A line stands this far above the spectrum around it, which the skirt of a taller one does not.
_OVER_ITS_SURROUNDINGS, _SURROUNDING_BINS = 2.0, 5
_SHOWN_ORDERS = 10.5
# Noise alone stays low on a scale that reaches this far, and so does not look like lines.
_LEAST_PERCENT = 20
_PEAK_SIGMAS, _MOST_PEAKS = 4.0, 6
_VARIED_SPEED = 1.03
_DRIFT_HZ = 3.0
_MOST_OWNERS = 2
_LETTERS = {
    Source.SHAFT: "S",
    Source.OUTER_RACE: "O",
    Source.INNER_RACE: "I",
    Source.BALL: "R",
    Source.CAGE: "C",
    Source.GEAR: "G",
    Source.VANES: "V",
    Source.BELT: "B",
    Source.WHIRL: "W",
    Source.SUPPLY: "L",
}


@dataclass(frozen=True)
class Mark:
    """A forcing frequency, where the machine's description puts it."""

    letter: str
    name: str
    hz: float
    finding: Finding | None
    """The one that names it. Its multiples are then marked too."""
    of_bearing: bool
    part: str
    spacing_hz: float = 0
    """Of the sidebands of a gear that is named."""

    def sidebands_hz(self, top_hz: float) -> list[float]:
        """Those to draw."""
        steps = range(-_MARKED_SIDEBANDS, _MARKED_SIDEBANDS + 1) if self.spacing_hz else ()
        return [hz for n in steps if n and 0 < (hz := self.hz + n * self.spacing_hz) <= top_hz]

    def multiples_hz(self, top_hz: float) -> list[float]:
        """Those to draw."""
        count = MARKED_HARMONICS if self.finding else 1
        return [n * self.hz for n in range(1, count + 1) if n * self.hz <= top_hz]


@dataclass(frozen=True)
class Peak:
    """A line that stands clear of the noise."""

    hz: float
    order: float | None
    size: float
    near: str
    """Its owners, the simplest first."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Spectrum:
    """Of one axis. Value `i` lies at `i * step_hz`."""

    title: str
    quantity: str
    """With its unit."""
    caption: str
    step_hz: float
    values: Float64Array
    least_top: float = 0.0
    """How far its scale should reach at least."""
    order_hz: float | None = None
    """The shaft's frequency, if it is to be drawn against orders and not Hz."""
    marks: list[Mark]
    peaks: list[Peak]

    @property
    def top_hz(self) -> float:
        """The frequency of the last value."""
        return self.step_hz * (len(self.values) - 1)

    @property
    def across(self) -> str:
        """The name of its horizontal axis."""
        return "Orders of the shaft's speed" if self.order_hz else "Frequency (Hz)"


def spectra_of(
    examination: Examination | None, axis: Figures, findings: Sequence[Finding]
) -> list[Spectrum]:
    """The envelope's and the velocity's, or none if the axis was not examined."""
    spectra = examination and examination.spectra
    if not (examination and examination.lines and spectra and axis.channel in spectra.channels):
        return []
    row, owners = (
        spectra.channels.index(axis.channel),
        _as_found(examination.lines.owners, findings),
    )
    rpm = examination.rpm or axis.rpm
    marks = _marks(examination.lines.owners, findings, examination.machine) if rpm else []
    shaft_hz = rpm / 60 if rpm else None
    # The marks of many bearings would hide the spectrum. The peaks are held against them all.
    bearings = [each for each in marks if each.of_bearing]
    shown = {each.part for each in bearings if each.finding} or {
        each.name for each in examination.machine.bearings[:1]
    }
    struck = [each for each in bearings if each.part in shown]
    own = [each for each in findings if each.fault in BEARING_FAULTS and each.lines]

    def up_to(top_hz: float) -> slice:
        return slice(max(math.ceil(top_hz / spectra.step_hz), 4 * PADDING))

    def peaks(
        values: Float64Array, sigmas: Float32Array, fine: Sequence[lines.Peak] = ()
    ) -> list[Peak]:
        found = []
        for hz, size in _peaks(values, sigmas, spectra.step_hz):
            # The finer spectrum tells apart what this one draws as one peak.
            within = (each for each in fine if abs(each.hz - hz) <= spectra.resolution_hz)
            hz = max(within, key=lambda each: each.velocity, default=lines.Peak(hz, 0, 0)).hz
            names = dict.fromkeys(map(owners.words, owners.of(hz, spectra.resolution_hz)))
            near = ", or ".join(list(names)[:_MOST_OWNERS])
            found.append(Peak(hz, hz / shaft_hz if shaft_hz else None, size, near))
        return found

    lines_hz = [line.frequency_hz for each in own for line in each.lines]
    top_hz = (MARKED_HARMONICS + 0.4) * max((each.hz for each in struck), default=HIGH_HZ / 4)
    bins = up_to(max([top_hz, *(1.05 * each for each in lines_hz)]))
    sigmas = spectra.sigmas[row]
    clarity = sigmas[:, spectra.bins(lines_hz)].sum(1) if lines_hz else sigmas[:, bins].max(1)
    band = int(clarity.argmax())
    percents = np.nan_to_num(100 * spectra.depths[row, band, bins].astype(np.float64), posinf=0)
    # A narrow band's envelope holds nothing faster than the band is wide.
    filled = np.flatnonzero(percents >= np.median(percents[: len(percents) // 4]) / 5)
    percents = percents[: max(filled[-1] + 1, 4 * PADDING)]
    # The level's own drift is no part's doing.
    percents[: math.ceil(min(_DRIFT_HZ, (shaft_hz or math.inf) / 4) / spectra.step_hz)] = 0
    envelope = Spectrum(
        title="Envelope spectrum",
        quantity="Modulation (%)",
        caption=_envelope_caption(spectra.bands_hz[band], struck, rpm),
        step_hz=spectra.step_hz,
        values=percents,
        least_top=_LEAST_PERCENT,
        marks=struck,
        peaks=peaks(percents, sigmas[band, : len(percents)]),
    )

    forced = [each for each in marks if not each.of_bearing]
    reaches_hz = [_SHOWN_ORDERS * (shaft_hz or 0), *(1.25 * each.hz for each in forced)]
    bins = up_to(max(reaches_hz) or HIGH_HZ)
    velocities = _velocities(spectra.amplitudes[row, bins], spectra.step_hz, axis.unit, shaft_hz)
    calibrated = mm_s_factor(axis.unit) is not None
    velocity = Spectrum(
        title="Velocity spectrum",
        quantity="Velocity (mm/s RMS)" if calibrated else "Velocity (no unit)",
        caption="Unbalance shows at the shaft's speed, misalignment at twice that, and looseness "
        "at many multiples. "
        + (f"Order 1 is {rpm:,.0f} rpm." if rpm else "The speed is not known, so it is in Hz.")
        + " The signal has no calibrated unit, and is taken for an acceleration."
        * (not calibrated),
        step_hz=spectra.step_hz,
        values=velocities,
        order_hz=shaft_hz,
        marks=[*forced, *(each for each in struck if each.finding)],
        peaks=peaks(
            velocities, spectra.direct_sigmas[row, bins], examination.lines.peaks[axis.channel]
        ),
    )
    return [envelope, velocity]


def _naming(forcing: Forcing, findings: Sequence[Finding]) -> Finding | None:
    faults = [each for each in Fault if forcing.source in each.sources]
    return next((e for e in findings if e.fault in faults and e.part in (forcing.part, None)), None)


def _marks(owners: Owners, findings: Sequence[Finding], machine: Machine) -> list[Mark]:
    """What is only assumed is marked only once it is named."""
    teeth = {each.name: each.order / each.shaft.ratio for each in machine.gears}
    marks = [
        Mark(
            _LETTERS[each.source],
            owners.name(each),
            each.hz,
            named,
            each.source in STRIKES,
            each.part,
            each.hz / teeth[each.part] if named and each.source is Source.GEAR else 0,
        )
        for each in owners.table
        if each.source in _LETTERS and ((named := _naming(each, findings)) or not each.assumed)
    ]
    return sorted(marks, key=lambda each: each.hz)


def _as_found(owners: Owners, findings: Sequence[Finding]) -> Owners:
    """With each named flaw at the rate of its own lines, and no longer within a slip of it."""

    def placed(forcing: Forcing) -> Forcing:
        named = _naming(forcing, findings) if forcing.source in STRIKES else None
        found_hz = named and rate_of(named)
        return structs.replace(forcing, hz=found_hz, spread=0) if found_hz else forcing

    return Owners(list(map(placed, owners.table)))


def _envelope_caption(band_hz: tuple[float, float], marks: list[Mark], rpm: float | None) -> str:
    text = "How often the vibration from {:,.0f} to {:,.0f} Hz swells. ".format(*band_hz)
    if not marks:
        lacking = "bearing" if rpm else "speed"
        return f"{text}No bearing's frequencies are marked, since the {lacking} is not known."
    text += (
        f"The marks are the bearing's own frequencies at {rpm:,.0f} rpm. Damage shows as peaks at "
        "a mark and its multiples."
    )
    for mark in marks:
        if found_hz := mark.finding and rate_of(mark.finding):
            off = found_hz / mark.hz - 1
            text += (
                f" The peaks that were found are multiples of {found_hz:.1f} Hz, {abs(off):.1%} "
                f"{'above' if off > 0 else 'below'} the mark {mark.letter}."
            )
    return text


def _velocities(
    amplitudes: Float32Array, step_hz: float, unit: str | None, shaft_hz: float | None
) -> Float64Array:
    """RMS, from peaks that are in mm/s or else in g."""
    frequencies_hz = step_hz * np.arange(len(amplitudes)).clip(1)
    values = np.nan_to_num(amplitudes.astype(np.float64), posinf=0) / math.sqrt(2)
    values *= lines.velocity_gains(frequencies_hz, unit)
    # Integration turns the sensor's drift into a slope that would dwarf every line.
    values[frequencies_hz < max(min(LOW_HZ, (shaft_hz or math.inf) / 3), 2 * PADDING * step_hz)] = 0
    return values


def _peaks(values: Float64Array, sigmas: Float32Array, step_hz: float) -> list[tuple[float, float]]:
    """The frequencies and sizes of the tallest, in rising frequency."""
    below, at, above = values[:-2], values[1:-1], values[2:]
    tops = (below > 0) & (at > below) & (at >= above) & (sigmas[1:-1] >= _PEAK_SIGMAS)
    kept: list[int] = []
    for index in sorted((np.flatnonzero(tops) + 1).tolist(), key=lambda each: -values[each]):
        # The window puts lobes beside a tall line.
        reach = _SURROUNDING_BINS * PADDING
        sides = values[max(index - reach, 0) : index], values[index : index + reach]
        is_skirt = values[index] < _OVER_ITS_SURROUNDINGS * max(np.min(each) for each in sides)
        if (
            len(kept) < _MOST_PEAKS
            and not is_skirt
            and all(abs(index - each) > 4 * PADDING for each in kept)
        ):
            kept.append(index)
    around = [values[each - 1 : each + 2] / values[each] for each in sorted(kept)]
    return [
        (step_hz * (index + float(peak_offset(sizes.astype(np.float32)))), float(values[index]))
        for index, sizes in zip(sorted(kept), around, strict=True)
    ]


@dataclass(frozen=True)
class Series:
    """One figure over time, with a value or None for each moment."""

    field: str
    title: str
    by_axis: dict[str, list[float | None]]


def level_series(moments: Sequence[Sequence[Figures]]) -> list[Series]:
    """Each figure that was ever measured. RMS in another unit is another series."""
    found: dict[tuple[str, str], dict[str, list[float | None]]] = {}
    titles = {
        "rise_db": "Rise over the baseline (dB)",
        "rms": "RMS ({})",
        "velocity_mm_s": "Velocity (mm/s)",
        "kurtosis": "Kurtosis",
    }
    speeds = [axes[0].rpm for axes in moments if axes and axes[0].rpm]
    if speeds and max(speeds) > _VARIED_SPEED * min(speeds):
        titles["rpm"] = "Speed (rpm)"
    for field, title in titles.items():
        for at, axes in enumerate(moments):
            for axis in axes[:1] if field == "rpm" else axes:
                if (value := getattr(axis, field)) is not None and math.isfinite(value):
                    by_axis = found.setdefault((field, title.format(axis.unit or "no unit")), {})
                    name = "" if field == "rpm" else axis.channel
                    if name not in by_axis:
                        by_axis[name] = [None] * len(moments)
                    by_axis[name][at] = value
    return [Series(field, title, by_axis) for (field, title), by_axis in found.items()]
