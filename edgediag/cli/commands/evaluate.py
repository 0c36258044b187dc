"""`edgediag evaluate`."""

import re
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from edgediag.cli import startup
from edgediag.cli.options import ChannelOption, ForceOption, JsonOption, ReportOption
from edgediag.cli.reporting import prepare_report
from edgediag.errors import UsageError, needs_extra

_CLEAN = "clean"
_LEVEL = re.compile(rf"[-+]?\d*\.?\d+|{_CLEAN}")


class _WithSnrList(TyperGroup):
    """Takes `--snr -8 -4 0`, where the parser knows only a repeated option."""

    allow_interspersed_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeated: list[str] = []
        for argument in args:
            if repeated[-2:-1] == ["--snr"] and _LEVEL.fullmatch(argument):
                repeated.append("--snr")
            repeated.append(argument)
        return super().parse_args(ctx, repeated)

    def resolve_command(self, ctx: Any, args: list[str]) -> NoReturn:
        raise UsageError(
            f"{args[0]} is one argument too many. Give one MODEL, then one manifest or folder; "
            f"after --snr give plain numbers or {_CLEAN}."
        )


command = typer.Typer(cls=_WithSnrList, subcommand_metavar="", rich_markup_mode=None)


@command.callback(invoke_without_command=True)
def _evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A checkpoint or an ONNX model.")],
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A manifest, labelled folders or a dataset.")
    ],
    snr: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DB ...", help="Add white noise, such as --snr clean 0 -8. Default: clean."
        ),
    ] = None,
    channel: ChannelOption = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seeds the noise and t-SNE.")] = 0,
    report: ReportOption = None,
    stage: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A stage of the network for the report's t-SNE and heat maps. Repeat it for more. "
            "Default: the input, the middle and the last features.",
        ),
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a model on labelled recordings, and show what the device would say of each."""
    from edgediag.cli.output import print_json, print_line, print_note
    from edgediag.cli.progress import progress
    from edgediag.cli.scores import headline, on_device, print_confusion, print_verdicts
    from edgediag_export.datasets.windows import describe_skipped
    from edgediag_export.training.evaluation import answer, check_snr, open_scorer
    from edgediag_export.training.verdicts import by_recording, by_specimen

    levels = [_snr_db(text) for text in snr or [_CLEAN]]
    for snr_db in filter(None, levels):
        check_snr(snr_db)
    if report is not None:
        prepare_report(report, model, data, force=force)
        with needs_extra("train"):
            from edgediag_export.figures.evaluation_report import EvaluationReport
    elif stage:
        raise UsageError("--stage chooses what a report shows. Add --report FILE.html.")
    with needs_extra("train"):
        scorer = open_scorer(model)
    startup.settle()
    page = EvaluationReport(scorer, stage or (), seed) if report else None
    with progress("recordings", as_json=as_json) as advance:
        found = scorer.windows_of(data, channel, advance)
    if not as_json:
        print_line(f"{model} on {data}, channel {', '.join(found.channel_names)}")
        print_line("Every window counts, so any that the model learned from flatter the score.")
        if found.skipped:
            print_line(f"Not scored: {describe_skipped(found.skipped)}.")
    scores = []
    for level in levels:
        with progress("batches of windows", as_json=as_json) as advance:
            answers = answer(scorer, found.windows, level, seed, advance)
        recordings = by_recording(found.recordings, answers, scorer.window / scorer.rate_hz)
        scores.append(metrics := answers.metrics())
        if as_json:
            verdicts = {"recordings": recordings, "specimens": by_specimen(recordings)}
            print_json({"type": "score", **metrics.summary(), "skipped": found.skipped, **verdicts})
        else:
            print_line("")
            print_line(
                f"What the device would say, {'clean' if level is None else f'at {level:g} dB'}"
            )
            print_verdicts(recordings)
            print_line(f"Of the usable windows: {on_device(metrics)}")
            print_line("")
            print_line(f"Without abstention, {headline(metrics)}")
            print_confusion(metrics)
    if report and page:
        page.write(report, model, data, found, scores)
        print_note(f"Wrote {report}.")


def _snr_db(text: str) -> float | None:
    try:
        return None if text == _CLEAN else float(text)
    except ValueError:
        raise UsageError(f"--snr {text} is neither a number of dB nor {_CLEAN}.") from None
