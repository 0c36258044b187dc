"""Showing the analysis of a recording."""

import shutil
import sys
import textwrap

import msgspec

from edgediag.cli.output import print_facts, print_json, printable
from edgediag.cli.wording import counted, describe_finding, with_reason
from edgediag.diagnosis.faults import BEARING_FAULTS
from edgediag.diagnosis.measurement import Figures
from edgediag.inference.voting import Verdict
from edgediag.machine.zones import ZONE_MEANINGS
from edgediag.pipeline.analysis import Analysis

_NAME_COLUMNS = 11


def show_analysis(analysis: Analysis, *, as_json: bool) -> None:
    """One `summary` object, or a table of facts."""
    if as_json:
        print_json(_summary(analysis))
        return
    summary, examination = analysis.summary, analysis.examination
    signal = f"{summary.seconds:.1f} s of {', '.join(summary.channels)} at {summary.rate_hz:.8g} Hz"
    if summary.gaps:
        signal += f", {counted(summary.gaps, 'gap')}"
    facts = {
        "Recording": [f"{summary.source}: {signal}"],
        "Verdict": [with_reason(summary.verdict, summary.reason)],
        "Findings": list(map(describe_finding, summary.findings)),
        "Why": list(analysis.reasons),
        "Action": _actions(analysis),
    }
    if network := _network(analysis):
        facts["Network"] = [with_reason(network.label, network.reason)]
    if examination and examination.rpm:
        facts["Speed"] = [f"{examination.rpm:.0f} rpm, as the signal shows it"]
    named = {f"{each.channel}: " * (len(analysis.figures) > 1): each for each in analysis.figures}
    facts["Levels"] = [name + text for name, each in named.items() if (text := _levels(each))]
    facts["Velocity"] = [name + text for name, each in named.items() if (text := _velocity(each))]
    facts["Velocity"] += dict.fromkeys(each.velocity_note or "" for each in analysis.figures)
    print_facts({name: "\n".join(map(_fitted, filter(None, rows))) for name, rows in facts.items()})


def _actions(analysis: Analysis) -> list[str]:
    return list(dict.fromkeys(each.action for each in analysis.findings))


def _fitted(text: str) -> str:
    width = max(shutil.get_terminal_size().columns - _NAME_COLUMNS, 20)
    return textwrap.fill(printable(text), width) if sys.stdout.isatty() else printable(text)


def _network(analysis: Analysis) -> Verdict | None:
    return analysis.votes.worst() if analysis.votes else None


def _levels(figures: Figures) -> str:
    words = [f"sensor fault ({figures.sensor_fault})"] if figures.sensor_fault else []
    if figures.rms is not None:
        words.append(
            f"RMS {figures.rms:.3g} {figures.unit or '(no unit)'}, "
            f"crest factor {figures.crest_factor:.1f}, kurtosis {figures.kurtosis:.1f}"
        )
    return "; ".join(words)


def _velocity(figures: Figures) -> str:
    if figures.velocity_mm_s is None or figures.velocity_band_hz is None:
        return ""
    low_hz, high_hz = figures.velocity_band_hz
    zone = f": zone {figures.zone}, {ZONE_MEANINGS[figures.zone]}" if figures.zone else ""
    return f"{figures.velocity_mm_s:.2f} mm/s RMS from {low_hz:g} to {high_hz:.4g} Hz{zone}"


def _summary(analysis: Analysis) -> dict[str, object]:
    """The leading axis's figures stand at the top, and every axis's under `axes`."""
    summary, examination, network = analysis.summary, analysis.examination, _network(analysis)
    bearing = next((each for each in summary.findings if each.fault in BEARING_FAULTS), None)
    lines = bearing.lines if bearing else ()
    envelope = {
        "fault": bearing and bearing.fault,
        "strength": round(sum(each.sigmas for each in lines if not each.sideband) / 2, 1),
        "strong": bool(bearing and bearing.confirmed and lines),
        "examined": bool(examination and not examination.obstacle),
        "rpm": examination and examination.rpm and round(examination.rpm, 1),
        "lines": lines,
    }
    fields = msgspec.to_builtins(summary)
    del fields["state"], fields["cause"]
    return {
        **fields,
        **msgspec.structs.asdict(analysis.leading or Figures(channel="")),
        "sensor_fault": next(
            (each.sensor_fault for each in analysis.figures if each.sensor_fault), None
        ),
        "reasons": analysis.reasons,
        "actions": _actions(analysis),
        "network": network.label if network else summary.verdict,
        "network_reason": network.reason if network else summary.reason,
        "envelope": envelope,
        "axes": analysis.figures,
    }
