"""`edgediag export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli.options import ChannelOption, ForceOption, HealthyOption, JsonOption
from edgediag.errors import ModelError, UsageError, needs_extra


class Precision(StrEnum):
    INT8 = "int8"
    FP32 = "fp32"


def command(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="A checkpoint from `train`, a bare state dict or an ONNX file."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE.onnx", help="Default: MODEL's name, ending in .onnx."
        ),
    ] = None,
    precision: Annotated[Precision, typer.Option(case_sensitive=False)] = Precision.INT8,
    arch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A state dict's network: one of `edgediag models`, or FILE.py:FUNCTION.",
        ),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Class names, in the order of the model's outputs."),
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="The sample rate that it was trained at.")
    ] = None,
    window: Annotated[
        int | None,
        typer.Option(metavar="N", help="Its window. Default: an ONNX file's own, or else 1024."),
    ] = None,
    healthy: HealthyOption = None,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="Labelled recordings to quantise and check it with."),
    ] = None,
    channel: ChannelOption = None,
    scaling: Annotated[
        str | None,
        typer.Option(
            metavar="HOW",
            help="How it expects each window: none, standardise, 0..1, -1..1 or peak. "
            "Default: whichever works on the calibration data.",
        ),
    ] = None,
    standardise: Annotated[
        bool, typer.Option("--standardise", help="Short for --scaling standardise.")
    ] = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write one checked ONNX file for the device. A checkpoint needs no options."""
    from edgediag.atomic import check_replaceable
    from edgediag.cli.output import print_note
    from edgediag.signal.rates import check_rate

    with needs_extra("train"):
        from edgediag.cli.export_view import show_export
        from edgediag_export.models.standardise import Scaling
        from edgediag_export.onnx.exporter import export_model, is_exported
        from edgediag_export.onnx.loading import Description, load_candidate

    if standardise and scaling not in (None, Scaling.STANDARDISE):
        raise UsageError("Give --scaling or --standardise, not both.")
    scaling = Scaling.STANDARDISE if standardise else scaling
    if scaling not in (None, *Scaling):
        raise UsageError(f"Choose from {', '.join(Scaling)}, not {scaling!r}.", setting="scaling")
    if not model.is_file():
        raise ModelError(f"There is no file {model}. Make a checkpoint with `edgediag train`.")
    is_onnx = model.suffix.lower() == ".onnx"
    path = output or model.with_suffix(".edgediag.onnx" if is_onnx else ".onnx")
    if path.suffix.lower() != ".onnx" or (path.exists() and path.samefile(model)):
        raise UsageError(f"Will not write {path}. Give -o a new name that ends in .onnx.")
    check_replaceable(path, force=force, can_be_made_again=is_exported)
    description = Description(
        arch=arch,
        labels=None if labels is None else tuple(each.strip() for each in labels.split(",")),
        rate=None if rate is None else check_rate(rate),
        window=window,
        calibration=calibration,
        channel=channel,
        scaling=None if scaling is None else Scaling(scaling),
        healthy=tuple(healthy) if healthy else None,
    )
    candidate = load_candidate(model, description, print_note)
    exported = export_model(candidate, path, precision.value, print_note)
    if exported.card.precision != precision.value:
        cause = (
            "no INT8 form passed the check"
            if exported.quantisable_layers
            else "none of its layers would run faster in INT8"
        )
        print_note(f"Wrote FP32 instead of INT8: {cause}.")
    show_export(exported, path, candidate, as_json)
