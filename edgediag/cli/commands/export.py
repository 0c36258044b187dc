"""`edgediag export`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli.options import ChannelOption, ForceOption, HealthyOption, JsonOption
from edgediag.errors import ModelError, UsageError, needs_extra

_BYTES = {"": 1, "k": 1000, "ki": 1 << 10, "m": 1_000_000, "mi": 1 << 20}


class Precision(StrEnum):
    INT8 = "int8"
    FP32 = "fp32"


class Target(StrEnum):
    ONNX = "onnx"
    C = "c"


def _in_bytes(size: str | None, setting: str) -> int | None:
    if size is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,12}(?:\.\d+)?)\s*(ki?|mi?|)b?\s*", size.lower())
    if not found:
        raise UsageError(
            f"{size!r} is no size. Give one such as 48kB, 64KiB or 20000.", setting=setting
        )
    return int(float(found[1]) * _BYTES[found[2]])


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
            "-o",
            "--output",
            metavar="PATH",
            help="Default: MODEL's name, ending in .onnx. For C, a folder ending in -c.",
        ),
    ] = None,
    target: Annotated[
        Target, typer.Option(case_sensitive=False, help="c writes a library for a microcontroller.")
    ] = Target.ONNX,
    ram: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For C: the most RAM to use, such as 48kB.")
    ] = None,
    flash: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For C: the most flash to use.")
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
    """Write one checked ONNX file for the device, or C. A checkpoint needs no options."""
    from edgediag.atomic import check_replaceable
    from edgediag.cli.output import print_note
    from edgediag.signal.rates import check_rate

    with needs_extra("train"):
        from edgediag.cli.export_view import show_c_export, show_export
        from edgediag_export.c.exporter import check_destination, export_c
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
    most_ram, most_flash = _in_bytes(ram, "ram"), _in_bytes(flash, "flash")
    if target is Target.C:
        if precision is not Precision.INT8:
            raise UsageError("The C is always in INT8. Leave this out.", setting="precision")
        path = output or model.with_name(f"{model.stem}-c")
        check_destination(path, force=force)
    else:
        if (ram, flash) != (None, None):
            raise UsageError("These are only for --target c.", setting=("ram", "flash"))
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
    if target is Target.C:
        in_c = export_c(
            candidate, path, most_ram=most_ram, most_flash=most_flash, report=print_note
        )
        show_c_export(in_c, path, candidate, as_json)
        return
    exported = export_model(candidate, path, precision.value, print_note)
    if exported.card.precision != precision.value:
        cause = (
            "no INT8 form passed the check"
            if exported.quantisable_layers
            else "none of its layers would run faster in INT8"
        )
        print_note(f"Wrote FP32 instead of INT8: {cause}.")
    show_export(exported, path, candidate, as_json)
