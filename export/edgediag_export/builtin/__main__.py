"""`python -m edgediag_export.builtin RECORDINGS` trains and exports the built-in model."""

from pathlib import Path
from typing import Annotated

import torch
import typer

from edgediag.atomic import check_writable
from edgediag.inference.classifier import BUILTIN_MODEL
from edgediag_export.builtin.data import RIG_CREDITS
from edgediag_export.builtin.recipe import BuiltinRecipe


def main(
    recordings: Annotated[Path, typer.Argument(help="Holds cwru, spectraquest and uestc.")],
    work: Annotated[Path, typer.Option(help="Keeps the finished pieces.")] = Path("build/builtin"),
    output: Annotated[Path, typer.Option("--output", "-o")] = BUILTIN_MODEL,
) -> None:
    """Train and export the built-in model."""
    check_writable(output)
    torch.set_num_threads(1)
    BuiltinRecipe(recordings, work).export(tuple(RIG_CREDITS), output)
    print(f"Wrote {output}.")


typer.run(main)
