"""Showing the analysis of a recording."""

import shutil
import sys
import textwrap
from dataclasses import asdict

from edgediag.cli.output import print_facts, print_json, printable
from edgediag.cli.wording import counted, with_reason
from edgediag.diagnosis.velocity import Velocity
from edgediag.diagnosis.zones import ZONE_MEANINGS
from edgediag.pipeline.analysis import Analysis

_NAME_COLUMNS = 11


def show_analysis(analysis: Analysis, *, as_json: bool) -> None:
    """One `summary` object, or a table of facts."""
    if as_json:
        print_json(_summary(analysis))
        return
    signal = f"{analysis.seconds:.1f} s of {analysis.channel} at {analysis.rate_hz:.8g} Hz"
    if analysis.network.gaps:
        signal += f", {counted(analysis.network.gaps, 'gap')}"
    facts = {
        "Recording": [f"{analysis.source}: {signal}"],
        "Verdict": [with_reason(analysis.verdict.label, analysis.verdict.reason)],
        "Why": list(analysis.reasons),
        "Network": [with_reason(analysis.network.verdict, analysis.network.reason)],
    }
    if analysis.evidence and analysis.evidence.shaft_hz:
        facts["Speed"] = [f"{60 * analysis.evidence.shaft_hz:.0f} rpm, as the signal shows it"]
    if levels := analysis.levels:
        facts["Levels"] = [
            f"RMS {levels.rms:.3g} {analysis.unit or '(no unit)'}, "
            f"crest factor {levels.crest_factor:.1f}, kurtosis {levels.kurtosis:.1f}"
        ]
    facts["Velocity"] = [_velocity(analysis.velocity), analysis.velocity.note]
    print_facts({name: "\n".join(map(_fitted, filter(None, rows))) for name, rows in facts.items()})


def _fitted(text: str) -> str:
    width = max(shutil.get_terminal_size().columns - _NAME_COLUMNS, 20)
    return textwrap.fill(printable(text), width) if sys.stdout.isatty() else printable(text)


def _velocity(velocity: Velocity) -> str:
    if velocity.mm_s is None or velocity.band_hz is None:
        return "Sensor fault." if velocity.sensor_fault else ""
    low_hz, high_hz = velocity.band_hz
    zone = f": zone {velocity.zone}, {ZONE_MEANINGS[velocity.zone]}" if velocity.zone else ""
    return f"{velocity.mm_s:.2f} mm/s RMS from {low_hz:g} to {high_hz:.4g} Hz{zone}"


def _summary(analysis: Analysis) -> dict[str, object]:
    evidence, levels, velocity = analysis.evidence, analysis.levels, analysis.velocity
    envelope = evidence and {
        "fault": evidence.fault,
        "strength": round(evidence.strength, 1),
        "strong": evidence.strong,
        "examined": evidence.examined,
        "rpm": evidence.shaft_hz and round(60 * evidence.shaft_hz, 1),
        "lines": [asdict(line) for line in evidence.lines],
    }
    return {
        "type": "summary",
        "source": analysis.source,
        "verdict": analysis.verdict.label,
        "reason": analysis.verdict.reason,
        "message": analysis.verdict.message,
        "reasons": analysis.reasons,
        "network": analysis.network.verdict,
        "network_reason": analysis.network.reason,
        "envelope": envelope,
        "seconds": round(analysis.seconds, 6),
        "rate_hz": analysis.rate_hz,
        "channels": [analysis.channel],
        "gaps": analysis.network.gaps,
        "lost_samples": analysis.network.lost_samples,
        "unit": analysis.unit,
        "rms": levels and levels.rms,
        "crest_factor": levels and levels.crest_factor,
        "kurtosis": levels and levels.kurtosis,
        "velocity_mm_s": velocity.mm_s,
        "velocity_band_hz": velocity.band_hz,
        "zone": velocity.zone,
        "velocity_note": velocity.note or None,
        "sensor_fault": velocity.sensor_fault,
    }
