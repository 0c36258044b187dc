"""What `export` prints."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from edgediag.cli.output import print_facts, print_json, print_line, print_note
from edgediag.cli.wording import NO_HEALTHY_CLASS
from edgediag.host.bench import median_latency_ms
from edgediag.inference.classifier import Classifier
from edgediag_export.c.exporter import ExportedC
from edgediag_export.onnx.agreement import Agreement
from edgediag_export.onnx.candidate import Candidate
from edgediag_export.onnx.exporter import Exported

_TIMING_S = 0.1


def show_export(exported: Exported, path: Path, candidate: Candidate, as_json: bool) -> None:
    """Size, latency and agreement."""
    size, classifier = path.stat().st_size, Classifier(path)
    p50_ms = median_latency_ms(classifier, _TIMING_S)
    is_scant = _print_cautions(exported.agreements, candidate)
    if as_json:
        print_json(
            {
                "type": "export",
                "path": str(path),
                "precision": exported.card.precision,
                "scaling": candidate.scaling,
                "int8_layers": exported.int8_layers,
                "quantisable_layers": exported.quantisable_layers,
                "bytes": size,
                "p50_ms": p50_ms,
                "agreements": exported.agreements,
                "too_few_windows": is_scant,
            }
        )
        return
    precision = exported.card.precision.upper()
    if 0 < exported.int8_layers < exported.quantisable_layers:
        spared = exported.quantisable_layers - exported.int8_layers
        precision += f", with {spared} of {exported.quantisable_layers} layers kept in float"
    facts = {
        "Wrote": str(path),
        "Precision": precision,
        "Scaling": f"{candidate.scaling}; give it raw samples",
        "Size": f"{size / 1000:,.0f} kB",
        "Latency": f"{p50_ms:.3f} ms a window (median, one thread, this machine)",
        "Runs on": str(classifier.kernels),
    }
    print_facts(facts | _agreement_facts(exported.agreements, candidate))
    print_line(f"Next: edgediag classify FILE.wav --model {shlex.quote(str(path))}")


def show_c_export(exported: ExportedC, folder: Path, candidate: Candidate, as_json: bool) -> None:
    """Memory and agreement."""
    card, is_scant = candidate.card, _print_cautions(exported.agreements, candidate)
    if as_json:
        print_json(
            {
                "type": "export",
                "target": "c",
                "path": str(folder),
                "precision": "int8",
                "scaling": candidate.scaling,
                "ram_bytes": exported.ram_bytes,
                "flash_bytes": exported.flash_bytes,
                "agreements": exported.agreements,
                "too_few_windows": is_scant,
            }
        )
        return
    unit = f", in {card.level.unit}" if card.level and card.level.unit else ""
    facts = {
        "Wrote": str(folder),
        "Takes": f"{card.window} raw samples of {card.channels} channel(s) "
        f"at {card.rate_hz:g} Hz{unit}",
        "RAM": f"{exported.ram_bytes / 1000:,.1f} kB with the stack, besides your window",
        "Flash": f"about {exported.flash_bytes / 1000:,.1f} kB on a Cortex-M4 or M55 at -O2",
    }
    print_facts(facts | _agreement_facts(exported.agreements, candidate))
    print_line("Next: compile its .c and .S files into your firmware, and call edgediag_predict.")


def _print_cautions(agreements: Sequence[Agreement], candidate: Candidate) -> bool:
    """Returns whether the check had too few windows."""
    scant = [each for each in agreements if each.windows < each.windows_needed]
    for each in scant[:1]:
        print_note(
            f"The check had only {each.windows} windows, too few to show an agreement of "
            f"{each.limit.least_agreement:.1%}: it may be as low as "
            f"{each.least_true_agreement:.0%}. Give recordings enough for {each.windows_needed}."
        )
    if not candidate.card.healthy:
        print_note(NO_HEALTHY_CLASS)
    return bool(scant)


def _agreement_facts(agreements: Sequence[Agreement], candidate: Candidate) -> dict[str, str]:
    facts = {}
    for each in agreements:
        facts["Clean" if each.limit.snr_db is None else f"{each.limit.snr_db:g} dB SNR"] = (
            f"agrees with {candidate.original_name} on {each.agreement:.1%} of "
            f"{each.windows} windows; accuracy {each.accuracy:.1%} against "
            f"{each.original_accuracy:.1%}"
        )
    return facts
