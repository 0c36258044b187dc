"""What several measurements show together: a fault's lines take many turns to stand out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
from msgspec import structs

from edgediag.diagnosis.averaging import Averager
from edgediag.diagnosis.bearing import examine_bearings, fault_depths
from edgediag.diagnosis.envelope import MIN_RATE_HZ, searched_band_hz
from edgediag.diagnosis.faults import Fault
from edgediag.diagnosis.findings import Finding
from edgediag.diagnosis.levels import USABLE_SHARE, decibels
from edgediag.diagnosis.lines import Lines, find_lines
from edgediag.diagnosis.measurement import Measurement, level_scale
from edgediag.diagnosis.order_spectra import OrderSpectra
from edgediag.diagnosis.owners import GEAR_SIDEBANDS
from edgediag.diagnosis.shaft import GivenSpeed, Speed, check_speed
from edgediag.diagnosis.stretch import Stretch, join
from edgediag.diagnosis.symptoms import Symptoms, measure_symptoms
from edgediag.diagnosis.velocity import SLOW_RPM, Velocity, velocity_spectra
from edgediag.inference.novelty import Novelty
from edgediag.inference.voting import NOVELTY_MESSAGES, Verdict, unknown
from edgediag.machine.description import Machine
from edgediag.signal.segments import Axis

RATIO_PREFIX = "depth of "
"""Starts the name of a line that no change of gain moves."""
IMPACTS = "impacts"
MIN_TURNS = 8
TYPICAL_RPM = 1800.0
FULL_RATE_HZ = 10_000
"""Fast enough for the ringing of early damage."""

# Longer frames would resolve lines more finely than slip lets them stand still.
_FRAME_TURNS = 60
_SHORTEST_FRAME_S, _LONGEST_FRAME_S = 1.0, 12.0
_SHORTEST_SPAN_S, _LONGEST_SPAN_S = 8.0, 30.0
_SPAN_FRAMES = 3
_ENVELOPE_STEP_HZ, _FEWEST_STEPS, _MOST_STEPS = 1280, 2, 16
_HARMONICS = 3.3
_LOWEST_IMPACT_HZ = 15
_CLEARING_RATE_HZ, _MISSING_RATE_HZ = 2000, 6000
# In a wider range, a flaw's own series or a harmonic may be taken for the shaft.
_SURE_RANGE = 2.2
# Frames within this ratio show an unknown machine equally well.
_LIKE_FRAMES = 1.5
_ENOUGH_TURNS = 30
_FEATURELESS_SHARE = 0.8


@dataclass(frozen=True, eq=False, kw_only=True)
class Examination:
    """All axes over one stretch of running."""

    machine: Machine
    seconds: float
    findings: tuple[Finding, ...] = ()
    """Those that need no baseline."""
    probabilities: dict[str, float] | None = None
    """Of a sound bearing, and of a flaw in each of its parts."""
    obstacle: Verdict | None = None
    """Why finding nothing does not clear the bearings."""
    notes: tuple[str, ...] = ()
    """Sentences on what was assumed, and on what could not have been seen."""
    rpm: float | None = None
    """The speed, if the vibration or a speed signal shows it."""
    speed: Speed | None = None
    """What the signal says to the speed that was given."""
    spectra: OrderSpectra | None = None
    lines: Lines | None = None
    symptoms: Symptoms = field(default_factory=dict)
    lines_db: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each axis, the sizes of the lines that a baseline keeps."""
    steady: bool = True
    """Whether speed and load held, so that its lines can be held against a baseline's."""
    slow_velocities: dict[str, Velocity] = field(default_factory=dict)
    """From 2 Hz, which a slow machine calls for and a single segment is too short for."""

    def line_name(self, subject: str) -> str:
        """Noise makes deeper lines in a short stretch, so only like lengths are compared."""
        return f"{RATIO_PREFIX}{subject} in {2.0 ** round(math.log2(self.seconds)):g} s"


def top_line_hz(machine: Machine) -> float:
    """The highest of the first harmonics of every fault, and of each gear's mesh."""
    rpm = machine.rpm or (machine.rpm_range or (0, 2 * TYPICAL_RPM))[1]
    struck = max((each.orders.bpfi * each.shaft.ratio for each in machine.bearings), default=8)
    meshes = [each.order + GEAR_SIDEBANDS * each.shaft.ratio for each in machine.gears]
    return max([_HARMONICS * struck, *meshes]) * rpm / 60


def envelope_rate_hz(machine: Machine) -> float:
    """Fast enough for the top line, and for the velocity."""
    needed_hz = 2.1 * top_line_hz(machine)
    steps = max(math.ceil(needed_hz / _ENVELOPE_STEP_HZ), _FEWEST_STEPS)
    # More than four are even, so that they make a quick length for an FFT.
    return _ENVELOPE_STEP_HZ * min(steps + steps % 2 * (steps > 4), _MOST_STEPS)


def frame_s(machine: Machine, rpm: float | None) -> float:
    """The duration that one spectrum should span."""
    slowest = min((each.shaft.ratio for each in machine.bearings), default=1)
    wanted_s = _FRAME_TURNS * 60 / ((rpm or machine.rpm or TYPICAL_RPM) * slowest)
    return min(max(wanted_s, _SHORTEST_FRAME_S), _LONGEST_FRAME_S)


def span_s(machine: Machine, rpm: float | None) -> float:
    """How much signal one examination should have."""
    wanted_s = _SPAN_FRAMES * frame_s(machine, rpm)
    return min(max(wanted_s, _SHORTEST_SPAN_S), _LONGEST_SPAN_S)


def examine(
    measurements: Sequence[Measurement], machine: Machine, averager: Averager, steady: bool = True
) -> Examination:
    """Examine one signal's measurements, oldest first. `averager` is that signal's own."""
    averager.move_on()
    last, stretch = measurements[-1], join(measurements, averager)
    given = _given_speed(stretch, machine)
    rpm = 60 * math.sqrt(given.low_hz * given.high_hz) if given else TYPICAL_RPM
    examination = Examination(
        machine=machine,
        seconds=sum(each.seconds for each in measurements),
        obstacle=_obstacle(last, stretch, max(rpm, TYPICAL_RPM) if machine.rpm_range else rpm),
        steady=steady,
        slow_velocities=_slow_velocities(measurements) if rpm < SLOW_RPM else {},
    )
    if examination.obstacle or stretch is None:
        return examination
    plain = stretch.spectra(frame_s(machine, rpm), rpm / 60)
    spectra = stretch.sharpest_spectra(plain, rpm / 60, machine.rpm_range)
    check = check_speed(spectra, given, machine.shafts, machine.belts) if given else None
    shaft_hz = check.hz if check and not check.refuted else None
    axes, no_machine = [each.axis for each in last.axes], _no_machine(measurements)
    lines = find_lines(spectra, axes, machine, check)
    findings, probabilities = examine_bearings(spectra, machine, check, lines)
    if check and _is_a_guess(check, lines) and not any(each.confirmed for each in findings):
        unguided = _without_a_speed(stretch, plain, axes)
        findings, probabilities = (
            unguided if any(e.confirmed for e in unguided[0]) else (findings, probabilities)
        )
    symptoms, depths = measure_symptoms(spectra, axes, lines), fault_depths(spectra, lines)
    depths[IMPACTS] = np.sqrt(spectra.prominences(_LOWEST_IMPACT_HZ))
    lines_db = {
        channel: {examination.line_name(k): decibels(each[row] ** 2) for k, each in depths.items()}
        | {name: decibels(each.velocity**2) for name, each in symptoms.get(channel, {}).items()}
        for row, channel in enumerate(spectra.channels)
    }
    return replace(
        examination,
        # Between a pure tone's lines lie only rounding errors, which can show any pattern.
        findings=() if no_machine and no_machine.reason == Novelty.TONE else findings,
        probabilities=probabilities,
        obstacle=no_machine
        or _obstacle(last, stretch, 60 * shaft_hz if shaft_hz and machine.rpm_range else math.inf)
        or _too_slow(last.rate_hz, machine, shaft_hz),
        notes=(
            *_speed_notes(check, machine, findings),
            *_direction_notes(machine, axes),
            *_blind_spots(last.rate_hz, stretch, shaft_hz),
        ),
        rpm=60 * lines.shafts_hz[check.shaft] / check.shaft.ratio
        if check and check.confirmed
        else None,
        speed=check,
        spectra=spectra,
        lines=lines,
        symptoms=symptoms,
        lines_db=lines_db,
    )


def _is_a_guess(speed: Speed, lines: Lines) -> bool:
    """Whether a range is too wide, shows no shaft, or lies above the line that shakes most."""
    given, peaks = speed.given, (each for own in lines.peaks.values() for each in own)
    tallest = max(peaks, key=lambda each: each.velocity, default=None)
    too_fast = tallest is not None and tallest.hz < given.low_hz and not tallest.leader
    too_wide = given.high_hz > _SURE_RANGE * given.low_hz
    return given.stated_hz is None and (speed.refuted or too_wide or too_fast)


def _without_a_speed(
    stretch: Stretch, spectra: OrderSpectra, axes: Sequence[Axis]
) -> tuple[tuple[Finding, ...], dict[str, float]]:
    """So that a range which is far off, or far too wide, hides no damage. It names no part."""
    unknown_machine = Machine()
    wanted_s = min(frame_s(unknown_machine, None), stretch.longest_s)
    if not 1 / _LIKE_FRAMES <= wanted_s * spectra.resolution_hz <= _LIKE_FRAMES:
        spectra = stretch.spectra(wanted_s, TYPICAL_RPM / 60)
    lines = find_lines(spectra, axes, unknown_machine, None)
    findings, probabilities = examine_bearings(spectra, unknown_machine, None, lines)
    return tuple(
        structs.replace(e, fault=Fault.BEARING) if e.named else e for e in findings
    ), probabilities


def _given_speed(stretch: Stretch | None, machine: Machine) -> GivenSpeed | None:
    if stretch and (signalled_hz := stretch.signalled_hz):
        return GivenSpeed.near(60 * signalled_hz, signalled=True)
    if machine.rpm_range:
        return GivenSpeed.within(*machine.rpm_range)
    return GivenSpeed.near(machine.rpm) if machine.rpm else None


def _obstacle(last: Measurement, stretch: Stretch | None, rpm: float) -> Verdict | None:
    if last.rate_doubt:
        return unknown("rate_mismatch", last.rate_doubt)
    if last.rate_hz < MIN_RATE_HZ:
        return _rate_too_low(last.rate_hz)
    needed_s, longest_s = max(MIN_TURNS * 60 / rpm, 0.1), stretch.longest_s if stretch else 0
    if longest_s < needed_s:
        return unknown(
            "too_short",
            f"There is {longest_s:.3g} s of unbroken signal, and a bearing's examination needs "
            f"{needed_s:.3g} s.",
        )
    return None


def _no_machine(measurements: Sequence[Measurement]) -> Verdict | None:
    """A loose cable gives hum or noise, in which no fault is found either."""
    axes = [axis for each in measurements for axis in each.axes if axis.levels_db]
    if 2 * sum(each.pure_tone for each in axes) > len(axes):
        return unknown(Novelty.TONE, NOVELTY_MESSAGES[Novelty.TONE])
    if sum(each.featureless for each in axes) >= _FEATURELESS_SHARE * len(axes):
        return unknown(Novelty.NOISE, NOVELTY_MESSAGES[Novelty.NOISE])
    return None


def _too_slow(rate_hz: float, machine: Machine, shaft_hz: float | None) -> Verdict | None:
    """A band must be wide enough for two harmonics of each fault."""
    low_hz, high_hz = searched_band_hz(rate_hz)
    order = max((each.orders.bpfi * each.shaft.ratio for each in machine.bearings), default=5)
    narrow = high_hz - low_hz < 2 * order * (shaft_hz or 0)
    return _rate_too_low(rate_hz) if narrow or rate_hz < _CLEARING_RATE_HZ else None


def _rate_too_low(rate_hz: float) -> Verdict:
    return unknown(
        "rate_too_low",
        f"At {rate_hz:.8g} Hz a damaged bearing could go unseen. Sample faster, if you can at "
        f"{FULL_RATE_HZ // 1000} kHz or more.",
    )


def _speed_notes(
    check: Speed | None, machine: Machine, findings: Sequence[Finding]
) -> Iterator[str]:
    if check is None:
        unused = "the bearing's orders were not used, and " * bool(machine.bearings)
        yield f"Without the speed, {unused}no fault of the rotor can be named."
        return
    told = check.given
    if check.refuted:
        # A flaw's own lines can outdo the shaft's.
        struck = [line.frequency_hz for each in findings for line in each.lines]
        plausible = check.rival.seen and not np.isclose(struck, check.rival.hz, rtol=0.02).any()
        shown = f"suggests {60 * check.rival.hz:.0f} rpm, and " * plausible
        yield f"The signal {shown}does not show {told} rpm, so no part is named. Check the speed."
    elif not check.confirmed:
        yield f"The signal shows no line of the shaft's, so {told} rpm could not be checked."


def _direction_notes(machine: Machine, axes: Sequence[Axis]) -> Iterator[str]:
    if machine.directions and not any(machine.direction(each.name) for each in axes):
        yield f"The directions were not used: the axes are {', '.join(e.name for e in axes)}."


def _blind_spots(rate_hz: float, stretch: Stretch, shaft_hz: float | None) -> Iterator[str]:
    if rate_hz < FULL_RATE_HZ:
        top_hz = USABLE_SHARE * rate_hz
        yield f"Nothing above {top_hz:.0f} Hz was sampled, and early damage may ring only there."
    if rate_hz < _MISSING_RATE_HZ:
        yield "So slow a sensor shows nothing of a fifth or more of damaged bearings."
    if stretch.longest_s * (shaft_hz or TYPICAL_RPM / 60) < _ENOUGH_TURNS:
        yield f"Faint damage can be missed in {stretch.longest_s:.2g} s of unbroken signal."


def _slow_velocities(measurements: Sequence[Measurement]) -> dict[str, Velocity]:
    """From each axis's last unbroken run without a sensor fault."""
    last, found = measurements[-1], {}
    start = max((at for at, each in enumerate(measurements) if not each.joined), default=0)
    for index, axis in enumerate(each.axis for each in last.axes):
        backwards = ((each.seconds, each.axes[index]) for each in reversed(measurements[start:]))
        run = list(takewhile(lambda each: not each[1].sensor_fault, backwards))[::-1]
        if bands := [each.low_band for _, each in run if each.low_band is not None]:
            samples = np.concatenate(bands)
            rate_hz = len(samples) / sum(seconds for seconds, _ in run)
            usable_hz = USABLE_SHARE * last.rate_hz
            (spectrum,) = velocity_spectra(
                samples[None], rate_hz, usable_hz, [axis.unit], slow=True
            )
            if velocity := spectrum and spectrum.velocity(1 / level_scale(axis.unit), axis.unit):
                found[axis.name] = velocity
    return found
