"""`edgediag train`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli import startup
from edgediag.cli.options import ChannelOption, ForceOption, HealthyOption, JsonOption
from edgediag.errors import UsageError, needs_extra

_INTERRUPTED = 130
_MAX_EPOCHS = 100_000
_ARCH = "lmafcnn"
_WINDOW = 1024


class _Scaling(StrEnum):
    standardise = "standardise"
    level = "level"


def command(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A manifest CSV (path,label), a folder with one subfolder a label, "
            "a name from `edgediag dataset list`, or simulated.",
        ),
    ],
    arch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A network from `edgediag models`, or your own as FILE.py:FUNCTION. "
            f"Default: {_ARCH}.",
        ),
    ] = None,
    origin: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="CHECKPOINT",
            help="Fine-tune this, with its network, window and rate. DATA may add classes.",
        ),
    ] = None,
    window: Annotated[
        int | None, typer.Option(metavar="N", help=f"Samples in a window. Default: {_WINDOW}.")
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            metavar="HZ",
            help="The model's sample rate, and that of files which state none. Default: the lowest "
            "of the recordings'.",
        ),
    ] = None,
    channel: ChannelOption = None,
    healthy: HealthyOption = None,
    scaling: Annotated[
        _Scaling | None,
        typer.Option(
            case_sensitive=False,
            help="level lets the network see how strong each window is, as it must to tell idle "
            "from loaded. Default: standardise, which is blind to gain.",
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=_MAX_EPOCHS,
            help="Of 100 steps each. Default: 15, or 5 with --from.",
        ),
    ] = None,
    noise: Annotated[
        bool, typer.Option(help="Add white noise in training, so that the model withstands it.")
    ] = True,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="One seed gives one model.")
    ] = 0,
    threads: Annotated[int, typer.Option(metavar="N", min=1, max=256, help="CPU threads.")] = 1,
    folds: Annotated[
        bool, typer.Option(help="Score every specimen as unseen, by training three more networks.")
    ] = True,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE.pt", help="Default: the network's name."),
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a network on labelled recordings. Ctrl-C keeps the best epoch so far."""
    from edgediag.atomic import check_replaceable
    from edgediag.cli.interrupts import stop_requests
    from edgediag.cli.output import print_note
    from edgediag.sources.files import RECORDING_SUFFIXES

    with needs_extra("train"):
        from edgediag.cli.training_view import TrainingView
        from edgediag_export.datasets.recordings import load_recordings
        from edgediag_export.models.own import Design, design_of
        from edgediag_export.training.checkpoint import load_checkpoint, save_checkpoint
        from edgediag_export.training.corpus import prepare
        from edgediag_export.training.fine_tuning import FINE_TUNING, check_design, prepare_for
        from edgediag_export.training.recipe import Recipe
        from edgediag_export.training.trainer import train

    startup.settle()
    start = load_checkpoint(origin) if origin else None
    # A checkpoint's word for its network is only ever a name, and never a file to run.
    design = design_of(arch) if arch else Design(start.arch if start else _ARCH)
    stem = design.name.rpartition(".")[0] if design.own else design.name.replace(":", "-")
    if start and origin:
        check_design(start, design)
        for name, given, own in (("window", window, start.window), ("rate", rate, start.rate_hz)):
            if given not in (None, own):
                raise UsageError(f"That of {origin} is {own:.8g}. Leave it out.", setting=name)
        if scaling not in (None, own_scaling := "level" if start.level else "standardise"):
            raise UsageError(f"That of {origin} is {own_scaling}. Leave it out.", setting="scaling")
        window, stem = start.window, f"{origin.stem}-tuned"
    window = _WINDOW if window is None else window
    design.check_window(window)
    path = output or Path(f"{stem}.pt")
    if (
        path.suffix.lower() in (".onnx", ".py", *RECORDING_SUFFIXES)
        or path.resolve() == data.resolve()
    ):
        raise UsageError(f"{path} is no name for a checkpoint. Give -o one that ends in .pt.")
    if origin and path.exists() and path.samefile(origin):
        raise UsageError(f"Will not replace {path}: the result may be worse. Give -o a new name.")
    check_replaceable(path, force=force)
    usual = FINE_TUNING if start else Recipe()
    recipe = replace(usual, seed=seed, epochs=epochs or usual.epochs, threads=threads)
    if not noise:
        recipe = replace(recipe, clean_share=1.0)
    if scaling:
        recipe = replace(recipe, scaling=scaling.value)
    recordings = load_recordings(
        data, channel=channel, channels=start.channels if start else None, rate_hz=rate
    )
    corpus = (
        prepare_for(start, recordings, healthy or None)
        if start
        else prepare(recordings, window=window, rate_hz=rate, healthy=healthy or None)
    )
    try:
        with stop_requests() as stopped, TrainingView(stopped, as_json=as_json) as view:
            view.corpus(corpus, design.name)
            trained = train(
                corpus,
                design,
                recipe,
                keep=lambda best: save_checkpoint(best, path),
                observer=view,
                score_specimens=folds,
                start=start,
            )
    except KeyboardInterrupt:
        kept = f"{path} holds the best epoch so far" if view.epochs else "nothing was saved"
        print_note(f"Interrupted: {kept}.")
        raise typer.Exit(_INTERRUPTED) from None
    view.result(trained, path, folds=folds and not start)
    raise typer.Exit(_INTERRUPTED if trained.interrupted else 0)
