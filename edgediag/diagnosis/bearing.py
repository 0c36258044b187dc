"""Whether the envelopes show a damaged bearing. docs/diagnosis.md gives the reasoning."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from edgediag.arrays import Float32Array
from edgediag.diagnosis.candidates import SLIP, Candidates, find_candidates
from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.features import PLACED_FAULTS, Features, impact_features, series_features
from edgediag.diagnosis.findings import Confidence, Finding, Limit, Line, ranked
from edgediag.diagnosis.lines import Lines
from edgediag.diagnosis.order_spectra import OrderSpectra
from edgediag.diagnosis.owners import Owner
from edgediag.diagnosis.scorer import Scores, score
from edgediag.diagnosis.series import HARMONICS, LINE_SIGMAS
from edgediag.diagnosis.shaft import Speed
from edgediag.inference.classes import HEALTHY
from edgediag.machine.description import Machine
from edgediag.machine.forcing import STRIKES, Source
from edgediag.machine.parts import Bearing

# The probabilities that confirm a flaw, name its place, and let bare impacts withhold `healthy`.
_CONFIRMED, _PLACED, _SPIKY = 0.7, 0.65, 0.75
# A missed flaw costs far more than a second look.
_SUSPECTED = 0.07
SURE = 0.95
"""From this probability on, no circumstance lowers a finding."""
SHAKEN = "A rotor that shakes can make a sound bearing knock."
_SLIPS = SLIP * np.linspace(-1, 1, 61)
_CLASH, _AS_TALL, _TALL_SIDEBANDS = 0.01, -0.2, 2.2
# A knock once a turn is not among these: it is a fault of some kind, if none of a bearing.
_HARMLESS = (Source.SUPPLY, Source.VANES, Source.GEAR, Source.BELT)

_PLACE_WORDS = {
    Fault.OUTER_RACE: "the outer race",
    Fault.INNER_RACE: "the inner race",
    Fault.BALL: "a rolling element",
    Fault.CAGE: "the cage",
}
_CARRIERS = {Fault.INNER_RACE: "shaft", Fault.BALL: "cage"}


def examine_bearings(
    spectra: OrderSpectra, machine: Machine, speed: Speed | None, lines: Lines
) -> tuple[tuple[Finding, ...], dict[str, float]]:
    """The findings, the likeliest first, and the probability of each class."""
    impacts, flaws, spiky = impact_features(spectra), [], 0.0
    for candidates in find_candidates(spectra, machine, speed, lines.shafts_hz):
        features = series_features(spectra, candidates.series, candidates.context)
        scores = score(features, impacts)
        spiky, likeliest = scores.impacts, scores.flaw.max(initial=0)
        flaws += [
            _Flaw(spectra, machine, speed, lines, candidates, features, scores, int(at))
            for at in np.flatnonzero(scores.flaw >= min(_SUSPECTED, likeliest))
        ]
    # What another part has made is no flaw, unless the scorer is sure that it looks like one.
    flaws = [each for each in flaws if not each.rival or each.probability >= _CONFIRMED]
    kept: list[_Flaw] = []
    for flaw in sorted(flaws, key=_Flaw.standing, reverse=True):
        if flaw.probability >= _SUSPECTED and (not kept or flaw.is_fit_to_stand_beside(kept)):
            kept.append(flaw)
    findings = [each.finding() for each in kept] or list(_unexplained(spectra, lines, spiky))
    chances = [each.probability * each.scores.places[each.at] for each in flaws]
    places = max(chances, key=np.sum, default=np.zeros(len(PLACED_FAULTS))).tolist()
    shares = zip((HEALTHY, *PLACED_FAULTS), (1 - sum(places), *places), strict=True)
    return ranked(findings), {str(label): round(share, 4) for label, share in shares}


def _unexplained(spectra: OrderSpectra, lines: Lines, spiky: float) -> Iterator[Finding]:
    channel = spectra.channels[int(spectra.kurtosis.max(axis=1).argmax())]
    hz = spectra.tallest_line(channel)[0] if spiky >= _SPIKY else 0
    # The line is placed only to the nearest bin.
    owners = lines.owners.of(hz, 2 * spectra.resolution_hz)[:1] if hz else ()
    if hz and not any(each.exact and each.forcing.source in _HARMLESS for each in owners):
        yield Finding(
            fault=Fault.VIBRATION,
            cause=Limit.IMPACTS,
            channel=channel,
            confidence=Confidence.SUSPECTED,
            evidence=("There are sharp impacts, at no rate that names a part of a bearing.",),
        )


def as_impacts(finding: Finding, why: str) -> Finding:
    """The same series, as one that is not laid on a bearing."""
    return structs.replace(
        finding,
        fault=Fault.VIBRATION,
        cause=Limit.IMPACTS,
        part=None,
        confidence=Confidence.SUSPECTED,
        severity=None,
        probability=None,
        evidence=(f"There are regular impacts at {rate_of(finding) or 0:.1f} Hz.", why),
    )


def rate_of(finding: Finding) -> float | None:
    """That of the series for which it was found."""
    return next((e.frequency_hz / e.harmonic for e in finding.lines if not e.sideband), None)


def fault_depths(spectra: OrderSpectra, lines: Lines) -> dict[str, Float32Array]:
    """For each axis, how deep each fault's overtones are. Sound bearings show the first line."""
    depths = {}
    for each in lines.owners.table if lines.shafts_hz else ():
        if each.source in STRIKES:
            trials_hz = each.hz * (1 + _SLIPS)
            bins = spectra.bins(HARMONICS[1:, None] * trials_hz)
            overtones = np.square(spectra.depths.take(bins, axis=2) * (bins > 0)).sum(axis=2)
            fault = PLACED_FAULTS[STRIKES.index(each.source)]
            depths[line_subject(fault, each.part)] = np.sqrt(overtones.max(axis=(1, 2)))
    return depths


def line_subject(fault: str, part: str) -> str:
    """The name under which a baseline keeps the depth of a fault's lines."""
    return f"overtones of {fault} of {part}"


class _Fit(NamedTuple):
    """A described bearing's order that a series lies near."""

    slip: float
    fault: Fault
    bearing: Bearing
    elements: int


class _Flaw(Struct, frozen=True, eq=False, dict=True):
    """One series that the scorer takes for a flaw's, on one shaft."""

    spectra: OrderSpectra
    machine: Machine
    speed: Speed | None
    lines: Lines
    candidates: Candidates
    features: Features
    scores: Scores
    at: int

    @property
    def hz(self) -> float:
        return float(self.candidates.series.frequencies_hz[self.at])

    @property
    def shaft_hz(self) -> float:
        return float(self.candidates.context.shafts_hz[self.at])

    @property
    def probability(self) -> float:
        return float(self.scores.flaw[self.at])

    @cached_property
    def rival(self) -> Owner | None:
        """Another part that owns the series. A drive's supply is placed only roughly."""
        for owner in self.lines.owners.of(self.hz, self.spectra.resolution_hz):
            source = owner.forcing.source
            roughly = source is Source.SUPPLY and owner.harmonic == 1 and not self.fits
            if (
                (owner.exact or roughly)
                and owner.harmonic % 1 == 0
                and source in (Source.SHAFT, *_HARMLESS)
            ):
                return owner
        return None

    @cached_property
    def fits(self) -> list[_Fit]:
        """On any shaft, the nearest first."""
        if not (self.speed and self.lines.shafts_hz):
            return []
        shafts_hz, listed = self.lines.shafts_hz, self.machine.listed_shaft
        reach = self._reach + (0 if self.speed.confirmed else self.speed.doubt - SLIP)
        fits = (
            _Fit(abs(self.hz / shafts_hz[listed(bearing.shaft)] / order - 1), fault, bearing, count)
            for bearing in self.machine.bearings
            for orders, count in zip(bearing.likely_orders, bearing.likely_counts, strict=True)
            for fault, order in zip(PLACED_FAULTS, orders.strikes, strict=True)
            # Only a race's lines choose the count. With the elements' too, some order always fits.
            if fault in (Fault.OUTER_RACE, Fault.INNER_RACE) or orders == bearing.orders
        )
        return sorted((each for each in fits if each.slip <= reach), key=lambda each: each.slip)

    @property
    def is_stray(self) -> bool:
        """Whether the bearings are described and the speed is known, and it fits none of them."""
        described = self.machine.bearings or self.machine.sleeves
        return bool(described and self.lines.shafts_hz and not self.fits)

    @property
    def is_overtone(self) -> bool:
        """Whether it is one of many like harmonics of a slow knock, of which some always fit."""
        return bool(self.features["slow_root"][self.at] > _AS_TALL)

    @property
    def is_shaken(self) -> bool:
        """An outer race stands still, so its lines have sidebands only where the load turns."""
        flanked = self.features["sidebands"][self.at] >= _TALL_SIDEBANDS
        return bool(flanked and self.place[0] == Fault.OUTER_RACE)

    @property
    def is_confirmed(self) -> bool:
        owned = self.rival or self.is_stray or self.is_overtone
        return self.probability >= (SURE if self.is_shaken else _CONFIRMED) and not owned

    @cached_property
    def place(self) -> tuple[Fault, _Fit | None]:
        """The part that is struck, and the described bearing that it belongs to."""
        chances, speed = self.scores.places[self.at], self.speed
        fault = PLACED_FAULTS[int(chances.argmax())]
        # Only an outer race can be told without the shaft, since its lines have no sidebands.
        unconfirmed = speed and not speed.confirmed and (speed.refuted or fault != Fault.OUTER_RACE)
        if unconfirmed or chances.max() < _PLACED:
            return Fault.BEARING, None
        if not (self.lines.shafts_hz and (self.machine.bearings or self.machine.sleeves)):
            return fault, None
        own = (each for each in self.fits if each.bearing in self.candidates.bearings)
        fit = next((e for e in own if e.fault == fault and e.slip <= self._reach), None)
        return (fault, fit) if fit else (Fault.BEARING, None)

    def standing(self) -> tuple[bool, bool, float, int]:
        """Of the confirmed, one that fits a described bearing leads, and then the strongest.

        Where one series fits two bearings, a flaw that moves must have its sidebands.
        """
        if not self.is_confirmed:
            return False, not self.is_stray, self.probability, 0
        fault, fit = self.place
        flanked = sum(bool(each.sideband) for each in self._lines(fault)) >= 2
        likeness = 2 * flanked if fault in _CARRIERS else 1
        return True, fit is not None, float(self.candidates.series.scores[self.at]), likeness

    def is_fit_to_stand_beside(self, others: list["_Flaw"]) -> bool:
        """A second fault must be sure, in a described bearing, and no echo of the first."""
        if not self.is_confirmed or self.place[1] is None:
            return False
        echoes_hz = [
            harmonic * other.hz + side * other.shaft_hz
            for other in others
            for harmonic in HARMONICS
            for side in range(-3, 4)
        ]
        return bool(np.abs(np.subtract(echoes_hz, self.hz)).min() > self.spectra.resolution_hz)

    def finding(self) -> Finding:
        fault, fit = self.place
        lines, owned = tuple(self._lines(fault)), self.rival or self.is_stray
        finding = Finding(
            fault=fault,
            part=fit.bearing.name if fit else None,
            channel=self.spectra.channels[self.candidates.series.axes[self.at]],
            confidence=Confidence.CONFIRMED if self.is_confirmed else Confidence.SUSPECTED,
            evidence=tuple(self._evidence(fault, fit, lines)),
            lines=lines,
            # The scorer's word holds only where the series can be a described bearing's own.
            probability=None if owned else round(self.probability, 3),
        )
        if self.is_overtone:
            return as_impacts(finding, "They are only a harmonic of a far slower knock.")
        if self.is_stray and self.probability < _CONFIRMED:
            return as_impacts(finding, "They fit no bearing that is described.")
        return finding

    @property
    def _reach(self) -> float:
        return SLIP + self.spectra.resolution_hz / self.shaft_hz / 2

    def _lines(self, fault: Fault) -> Iterator[Line]:
        series, spectra = self.candidates.series, self.spectra
        row = series.axes[self.at], series.bands[self.at]
        spacing_hz = {Fault.INNER_RACE: self.shaft_hz, Fault.BALL: self._cage_hz()}.get(fault)
        for harmonic in HARMONICS.tolist():
            for side in (0, -1, 1) if spacing_hz and harmonic <= 2 else (0,):
                frequency_hz = harmonic * self.hz + side * (spacing_hz or 0)
                bins = spectra.bins(frequency_hz + spectra.step_hz * np.array([-1, 0, 1]))
                top = bins[spectra.sigmas[row][bins].argmax()]
                if (sigmas := float(spectra.sigmas[row][top])) >= LINE_SIGMAS:
                    depth = round(float(spectra.depths[row][top]), 3)
                    yield Line(round(frequency_hz, 2), depth, round(sigmas, 1), harmonic, side)

    def _cage_hz(self) -> float:
        return float(self.features["cage_order"][self.at]) * self.shaft_hz

    def _evidence(self, fault: Fault, fit: _Fit | None, lines: tuple[Line, ...]) -> Iterator[str]:
        shown = f"{sum(not each.sideband for each in lines)} of the first {len(HARMONICS)}"
        order = f" ({self.hz / self.shaft_hz:.2f} times shaft speed)" * bool(self.lines.shafts_hz)
        meaning = "as a flaw in a bearing gives. Which part it is in cannot be told"
        if self.is_stray:
            meaning = "as a flaw gives, but they fit no bearing that is described"
        elif fault in _PLACE_WORDS:
            meaning = "the rate at which a flaw is struck on" if fit else "as of a flaw on"
            meaning += f" {_PLACE_WORDS[fault]}"
        yield f"The envelope shows {shown} harmonics of {self.hz:.1f} Hz{order}, {meaning}."
        if sum(bool(each.sideband) for each in lines) >= 2:
            yield f"They have sidebands at the {_CARRIERS[fault]}'s speed, as such a flaw gives."
        if fit and fit.bearing.estimated:
            name = fit.bearing.name
            yield f"The inside of {name} is an estimate. These lines fit {fit.elements} elements."
        others = [
            e for e in self.fits if fit and e.bearing != fit.bearing and e.slip <= fit.slip + _CLASH
        ]
        rivals = [f"{_PLACE_WORDS[each.fault]} of {each.bearing.name}" for each in others]
        rivals += [self.lines.owners.words(self.rival)] if self.rival else []
        if rivals:
            yield f"They fit {' and '.join(dict.fromkeys(rivals))} as well."
        if fault == Fault.CAGE:
            yield "A damaged rolling element can give the same lines."
        if self.probability < _CONFIRMED:
            yield "Sound machines can show as much."
        elif self.is_shaken and self.probability < SURE:
            yield SHAKEN
