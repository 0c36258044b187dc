"""States, findings and figures in the words that the reports and the status page share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_low

from edgediag.diagnosis.findings import Finding, Severity
from edgediag.diagnosis.measurement import Figures
from edgediag.durations import duration
from edgediag.machine.description import Machine
from edgediag.machine.motor import synchronous_rpm
from edgediag.machine.parts import Belt, Sleeve
from edgediag.machine.zones import ZONE_MEANINGS
from edgediag.monitoring.growth import SAME_SPEED
from edgediag.signal.quality import REMEDIES

STATE_WORDS = {
    "alarm": "Alarm",
    "warning": "Warning",
    "sensor_fault": "Sensor fault",
    "offline": "Offline",
    "shelved": "Shelved",
    "learning": "Learning",
    "stopped": "Stopped",
    "ok": "OK",
}
"""The most urgent first."""
NO_SIGN_OF_HEALTH = "Do not take this as a sign of health."
DASH = "\N{EN DASH}"
_DOUBLE_DB, _STEADY_DB = 6.0, 2.0


def figure(value: float | None, unit: str | None = None) -> str:
    """Three significant digits, or a dash for what was not measured."""
    if value is None or not math.isfinite(value):
        return DASH
    digits = f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 else f"{value:#.3g}"
    return f"{digits} {unit}" if unit else digits


def rise(value_db: float | None) -> str:
    """Signed, since a level can lie under its baseline."""
    if value_db is None or not math.isfinite(value_db):
        return DASH
    return f"{value_db:+z.1f} dB".replace("-", "\N{MINUS SIGN}")


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest as it is."""
    return text[:1].upper() + text[1:]


def grade(finding: Finding) -> str:
    """How bad it is, or that it is not sure."""
    if not finding.confirmed:
        return "suspected"
    return finding.severity or "severity not known"


def tone(finding: Finding) -> str:
    """The state whose colour it takes, as the alarm grades it."""
    if not finding.confirmed:
        return "unknown"
    return "alarm" if finding.severity is Severity.SEVERE else "warning"


def place(finding: Finding, *, several_axes: bool) -> str:
    """Such as `Part: drive end. Clearest on y.`, and empty where there is nothing to choose."""
    part = f"Part: {finding.part}." if finding.part not in (None, "bearing", "shaft") else ""
    axis = f"Clearest on {finding.channel}." if several_axes and finding.channel else ""
    return f"{part} {axis}".strip()


def growth(levels: Sequence[tuple[float, float]], span: Callable[[float], str] = duration) -> str:
    """How fast the RMS has changed, from its times and its values in dB, oldest first."""
    if len(levels) < 3 or levels[-1][0] <= levels[0][0]:
        return ""
    # One odd reading in the past is no start and no peak. The present is taken as it is.
    past = [
        (levels[at][0], median_low(db for _, db in levels[max(at - 1, 0) : at + 2]))
        for at in range(len(levels) - 1)
    ]
    (now, now_db), (start, start_db) = levels[-1], past[0]
    if abs(now_db - start_db) < _STEADY_DB:
        text = f"The RMS is about as it was {span(now - start)} before."
    else:
        text = f"The RMS is {_times(now_db - start_db)} what it was {span(now - start)} before."
    halves = [time for time, db in past if db <= now_db - _DOUBLE_DB]
    top_db = max(db for _, db in past)
    if top_db >= now_db + _DOUBLE_DB / 2:
        return f"{text} At its highest it was {_times(top_db - now_db)} the present level."
    return f"{text} It last doubled within {span(now - halves[-1])}." if halves else text


def is_like(axis: Figures, latest: Figures) -> bool:
    """Whether its RMS can be held against the latest's: a change of speed is not growth."""
    same_speed = math.isclose(axis.rpm or 0, latest.rpm or 0, rel_tol=SAME_SPEED)
    return same_speed and (axis.channel, axis.unit) == (latest.channel, latest.unit)


def _times(change_db: float) -> str:
    ratio = 10 ** (min(change_db, 200) / 20)
    return f"{ratio:,.0f} times" if ratio >= 10 else f"{ratio:.2g} times"


@dataclass(frozen=True)
class LevelRow:
    """One figure of every axis. Each cell is its value, and what is normal if that is known."""

    name: str
    cells: list[tuple[str, str]]


def level_rows(axes: Sequence[Figures]) -> list[LevelRow]:
    """Only the figures that some axis has."""

    def normal(value: float | None, unit: str | None) -> str:
        return "" if value is None else f"normal {figure(value, unit)}"

    rows = {
        "Rise over the baseline": [(rise(e.rise_db), "normal 0 dB") for e in axes],
        "RMS": [(figure(e.rms, e.unit), normal(e.normal_rms, e.unit)) for e in axes],
        "Peak": [(figure(e.peak, e.unit), "") for e in axes],
        "Velocity": [
            (figure(e.velocity_mm_s, "mm/s"), normal(e.normal_velocity_mm_s, "mm/s")) for e in axes
        ],
        "Zone": [(e.zone or DASH, "normal A or B") for e in axes],
        "Crest factor": [(figure(e.crest_factor), "noise has 4 to 5") for e in axes],
        "Kurtosis": [(figure(e.kurtosis), "noise has 3") for e in axes],
    }
    return [
        LevelRow(name, [(value, usual * (value != DASH)) for value, usual in cells])
        for name, cells in rows.items()
        if any(value != DASH for value, _ in cells)
    ]


def level_notes(axes: Sequence[Figures]) -> list[str]:
    """What the zones mean, why a figure is missing, and which axis cannot be trusted."""
    zones = sorted({each.zone for each in axes if each.zone})
    notes = [
        *(f"{each.channel}: {REMEDIES[each.sensor_fault]}" for each in axes if each.sensor_fault),
        *(f"Zone {zone}: {ZONE_MEANINGS[zone]}." for zone in zones),
        *(each.velocity_note for each in axes if each.velocity_note and not each.sensor_fault),
    ]
    if zones[-1:] in (["A"], ["B"]):
        notes.append("A bearing can be badly damaged while the velocity is still low.")
    return list(dict.fromkeys(notes))


def motor_words(machine: Machine) -> str:
    """Empty if nothing is known of the motor."""
    poles, supply_hz = machine.poles, machine.supply_hz
    facts = [
        machine.power_kw and f"{machine.power_kw:g} kW",
        poles and f"{poles} poles",
        supply_hz and f"supplied at {supply_hz:g} Hz",
        poles and supply_hz and f"synchronous at {synchronous_rpm(poles, supply_hz):,.0f} rpm",
    ]
    text = ", ".join(each for each in facts if isinstance(each, str))
    return text and f"{capitalised(text)}."


def sleeve_words(sleeve: Sleeve) -> str:
    """With its speed, if that is not the stated one."""
    ratio = sleeve.shaft.ratio
    return f"{sleeve.name}: a plain bearing." + f" It turns {ratio:.4g} times as fast." * (
        ratio != 1
    )


def belt_words(belt: Belt) -> str:
    """Its order, and the speed of the shaft that it drives."""
    order = "length not given" if belt.order is None else f"order {belt.order:.4g}"
    return f"{belt.name}: {order}. It turns {belt.driven.name} at order {belt.driven.ratio:.4g}."


def assumptions(machine: Machine, shown_rpm: float | None) -> list[tuple[str, str]]:
    """What was taken as given, each with its name. `shown_rpm` is the speed in the signal."""
    given = f"{machine.rpm:,.6g} rpm" if machine.rpm else ""
    if machine.rpm_range:
        given = "{:,.6g} to {:,.6g} rpm".format(*machine.rpm_range)
    speed = [f"Given as {given}."] * bool(given)
    speed += [f"The signal shows {shown_rpm:,.0f} rpm."] if shown_rpm else []
    rows = [("Speed", " ".join(speed) or "Not given.")]
    if motor := motor_words(machine):
        rows.append(("Motor", motor))
    for each in machine.bearings:
        orders, ratio = each.orders, each.shaft.ratio
        origin = each.source if each.name == "bearing" else f"{each.name}, {each.source}"
        text = (
            f"{capitalised(origin)}. Orders: BPFO {orders.bpfo:.4g}, BPFI {orders.bpfi:.4g}, "
            f"BSF {orders.bsf:.4g}, FTF {orders.ftf:.3g}."
        )
        rows.append(("Bearing", text + f" It turns {ratio:.4g} times as fast." * (ratio != 1)))
    rows += [("Bearing", sleeve_words(each)) for each in machine.sleeves]
    rows += [("Bearing", "Not given.")] * (not machine.bearings and not machine.sleeves)
    rows += [("Belt", belt_words(each)) for each in machine.belts]
    rows += [("Gear", f"{each.name}: order {each.order:.4g}.") for each in machine.gears]
    rows += [("Impeller", f"{each.name}: order {each.order:.4g}.") for each in machine.impellers]
    if zones := machine.zones:
        limits = "zone B from {:g} mm/s, C from {:g} and D from {:g}".format(*zones.limits_mm_s)
        return [*rows, ("Class", f"{zones.name}: {limits}.")]
    return [*rows, ("Class", "Not given.")]
