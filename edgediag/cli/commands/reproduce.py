"""`edgediag reproduce`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgediag.cli import startup
from edgediag.cli.options import ChannelOption, ForceOption, JsonOption, ReportOption
from edgediag.cli.reporting import prepare_report
from edgediag.errors import UsageError, needs_extra

_INTERRUPTED = 130
_MIN_WINDOWS, _MAX_WINDOWS = 3, 1_000_000


class _Split(StrEnum):
    window = "window"
    specimen = "specimen"
    rig = "rig"


class _Recipe(StrEnum):
    paper = "paper"
    default = "default"
    both = "both"


_RECIPES: dict[_Recipe, tuple[Literal["paper", "default"], ...]] = {
    _Recipe.paper: ("paper",),
    _Recipe.default: ("default",),
    _Recipe.both: ("paper", "default"),
}


class _Scaling(StrEnum):
    level = "level"
    standardise = "standardise"
    both = "both"


_SCALINGS: dict[_Scaling, tuple[Literal["standardise", "level"], ...]] = {
    _Scaling.level: ("level",),
    _Scaling.standardise: ("standardise",),
    _Scaling.both: ("level", "standardise"),
}


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="EXPERIMENT", help="Leave it out for a list.")
    ] = None,
    data: Annotated[
        list[Path] | None,
        typer.Option(
            "--data",
            metavar="DATA",
            help="A dataset's name, a manifest or labelled folders; once for each rig. "
            "Default: the paper's.",
        ),
    ] = None,
    specimens_as_classes: Annotated[
        bool, typer.Option("--specimens-as-classes", help="Tell bearings apart, not faults.")
    ] = False,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B", help="Use only recordings with these labels.")
    ] = None,
    channel: ChannelOption = None,
    arch: Annotated[
        str | None, typer.Option(metavar="A,B", help="Any networks. Default: the table's.")
    ] = None,
    snr: Annotated[
        str | None, typer.Option(metavar="DB,DB", help="Such as -4,0,clean. Default: the table's.")
    ] = None,
    windows: Annotated[
        str | None, typer.Option(metavar="N,N", help="Windows a class. Default: the table's.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=100_000, help="Default: the paper's.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1000, help="Default: the paper's.")
    ] = None,
    split: Annotated[_Split, typer.Option(help="What training and test never share.")] = (
        _Split.window
    ),
    recipe: Annotated[
        _Recipe, typer.Option(help="The paper's, or that of `edgediag train` for as many epochs.")
    ] = _Recipe.paper,
    scaling: Annotated[
        _Scaling, typer.Option(help="Keep each window's level, as the papers do, or remove it.")
    ] = _Scaling.level,
    work: Annotated[Path, typer.Option(metavar="DIR", help="Where finished runs are kept.")] = Path(
        "edgediag-runs"
    ),
    report: ReportOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Rerun a table of the LMAFCNN or LiMS-MFormer paper. The same command resumes it."""
    from edgediag.cli.output import print_note

    with needs_extra("train"):
        from edgediag.cli import reproduce_view as view
        from edgediag_export.experiments.comparison import Comparison, count_sizes, differences
        from edgediag_export.experiments.papers import EXPERIMENTS, find_experiment
        from edgediag_export.experiments.pool import load_pool
        from edgediag_export.experiments.store import Store
        from edgediag_export.experiments.study import all_runs, outcomes
        from edgediag_export.models import check_window, full_name

    startup.settle()
    if name is None:
        view.print_experiments(EXPERIMENTS.values(), as_json=as_json)
        return
    experiment = find_experiment(name)
    paper = experiment.study
    study = replace(
        paper,
        archs=tuple(dict.fromkeys(full_name(each.lower()) for each in _items(arch))) or paper.archs,
        levels=tuple(dict.fromkeys(map(_level, _items(snr)))) or paper.levels,
        sizes=tuple(dict.fromkeys(map(_size, _items(windows)))) or paper.sizes,
        recipe=replace(paper.recipe, epochs=epochs or paper.recipe.epochs),
        seeds=seeds or paper.seeds,
        split=split.value,
        recipes=_RECIPES[recipe],
        scalings=_SCALINGS[scaling],
    )
    for each in study.archs:
        check_window(each, study.window)
    if report:
        prepare_report(report, force=force)
    comparison = Comparison(experiment, study, {}, count_sizes(experiment, study), [])
    store = None
    if experiment.dataset:
        theirs = [Path(experiment.dataset)]
        pool = load_pool(
            data or theirs,
            study.window,
            specimens_as_classes=specimens_as_classes,
            classes=_items(classes),
            channel=channel,
        )
        store = Store(work, pool)
        runs = all_runs(study, pool)
        missing = [run for run in runs if store.result(run) is None]
        print_note(f"{len(missing)} of {len(runs)} runs to do, kept in {work}.")
        try:
            for number, (run, result) in enumerate(store.complete(missing), 1):
                done = f"{run.arch}, seed {run.recipe.seed}, {result.cpu_seconds:.0f} CPU s"
                print_note(f"Run {number} of {len(missing)}: {done}.")
        except KeyboardInterrupt:
            print_note("Interrupted. The same command goes on from the runs that have finished.")
            raise typer.Exit(_INTERRUPTED) from None
        own_data = bool((data or theirs) != theirs or specimens_as_classes or classes or channel)
        comparison = replace(
            comparison,
            scores=outcomes(study, store),
            differences=differences(experiment, study, pool, own_data=own_data),
            data=tuple(map(str, data or theirs)),
        )
    (view.print_comparison_json if as_json else view.print_comparison)(comparison)
    if report:
        from edgediag_export.experiments.report import write_report

        write_report(report, comparison, store)


def _items(text: str | None) -> list[str]:
    return [each.strip() for each in (text or "").split(",") if each.strip()]


def _level(text: str) -> float | None:
    from edgediag_export.training.evaluation import check_snr

    if text.lower() == "clean":
        return None
    try:
        snr_db = float(text)
    except ValueError:
        raise UsageError(f"--snr {text} is neither a number of dB nor clean.") from None
    check_snr(snr_db)
    return snr_db


def _size(text: str) -> int:
    if not text.isdecimal() or not _MIN_WINDOWS <= float(text) <= _MAX_WINDOWS:
        raise UsageError(
            f"--windows {text} is not a whole number from {_MIN_WINDOWS} to {_MAX_WINDOWS}."
        )
    return int(text)
