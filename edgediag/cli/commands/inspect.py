"""`edgediag inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgediag.cli.options import AxesOption, JsonOption

if TYPE_CHECKING:
    from edgediag.sources.files.survey import Survey


def command(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", readable=False, help="A recording, a machine's .toml or an .onnx model."
        ),
    ],
    axes: AxesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a recording, give a machine's forcing frequencies, or check a model."""
    from edgediag.sources.files import MODEL_SUFFIXES

    if path.suffix.lower() == ".toml":
        from edgediag.cli.machine_view import show_machine
        from edgediag.machine.description import Machine

        show_machine(Machine.load(path), as_json=as_json)
        return
    if path.suffix.lower() in MODEL_SUFFIXES:
        _show_model(path, as_json)
    else:
        _show_recording(path, axes, as_json)


def _show_recording(path: Path, axes: int | None, as_json: bool) -> None:
    from edgediag.cli.output import print_facts, print_json
    from edgediag.sources.files.survey import survey

    for found in survey(path, axes):
        if as_json:
            print_json(found)
        else:
            print_facts({"Recording": "" if found.first_channel else str(path), **_facts(found)})


def _facts(found: "Survey") -> dict[str, str]:
    channels = [
        f"{index}: {name}"
        + (f" ({unit})" if unit else "")
        + ("" if rms is None else f", RMS {rms:.4g} about the mean")
        + (f", {bad:,} NaN or infinite" if bad else "")
        + ("" if role == "vibration" else f"; not vibration ({role})")
        for index, (name, unit, role, rms, bad) in enumerate(
            zip(found.channels, found.units, found.roles, found.rms, found.not_finite, strict=True),
            found.first_channel,
        )
    ]
    duration = f" ({found.samples / found.rate_hz:.3f} s)" if found.rate_hz else ""
    no_rate = f"unknown: {found.why_no_rate}" if found.why_no_rate else "not in the file"
    lost = f", with {found.lost_samples:,} samples lost" if found.lost_samples else ""
    return {
        "Rate": f"{found.rate_hz:.8g} Hz" if found.rate_hz else f"{no_rate}; give --rate HZ",
        "Samples": f"{found.samples:,}{duration}",
        "Gaps": f"{found.gaps:,}{lost}" if found.gaps else "",
        "Channels": "\n".join(channels),
        "Left out": ", ".join(found.left_out),
    }


def _show_model(path: Path, as_json: bool) -> None:
    from edgediag.cli.output import print_facts, print_json
    from edgediag.cli.wording import counted, describe_level
    from edgediag.inference.classifier import Classifier

    card = Classifier(path).card
    if as_json:
        print_json({"type": "model", **card.summary()})
        return
    scores = [
        f"{score.accuracy:.1%} of {score.windows:,} windows: {score.split}"
        + ("" if score.snr_db is None else f", at {score.snr_db:g} dB SNR")
        for score in card.provenance.scores
    ]
    print_facts(
        {
            "Model": f"{path} ({path.stat().st_size / 1000:,.0f} kB)",
            "Network": f"{card.architecture}, {card.precision}, "
            f"{card.parameters:,} parameters, {card.macs:,} MACs a window",
            "Input": f"{counted(card.channels, 'channel')} of {card.window} samples "
            f"at {card.rate_hz:.8g} Hz",
            "Lowest rate": f"{card.min_rate_hz:.8g} Hz",
            "Labels": ", ".join(card.labels),
            "Healthy": ", ".join(sorted(card.classes.healthy)) or "none, so it raises no alarm",
            "Level": describe_level(card.level) if card.level else "",
            "Data": card.provenance.data,
            "Split": card.provenance.split,
            "Accuracy": "\n".join(scores),
            "Credits": "\n".join(card.provenance.credits),
            "Self-check": f"{counted(len(card.references), 'reference window')} reproduced",
        }
    )
