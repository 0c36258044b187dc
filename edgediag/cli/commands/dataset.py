"""`edgediag dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from edgediag.cli.options import JsonOption
from edgediag.errors import needs_extra

_INTERRUPTED = 130

command = typer.Typer(help="Public datasets to train and evaluate on.", no_args_is_help=True)


@command.command("list")
def list_datasets(as_json: JsonOption = False) -> None:
    """Show the datasets that are known by name, and which have been fetched."""
    from edgediag.cli.dataset_view import show_datasets
    from edgediag_export.datasets.catalogue import DATASETS, datasets_home

    show_datasets(DATASETS.values(), datasets_home(), as_json=as_json)


@command.command("fetch")
def fetch_dataset(
    name: Annotated[str, typer.Argument(metavar="NAME", help="From `edgediag dataset list`.")],
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="FOLDER", help="Use the files in this folder, packed or unpacked."
        ),
    ] = None,
    home: Annotated[
        Path | None,
        typer.Option(
            "--to",
            metavar="DIR",
            help="Make DIR/NAME. Default: $EDGEDIAG_DATASETS, or ~/.local/share/edgediag/datasets.",
        ),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Download each file as URL/FILE instead.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Download a dataset, or take it from a folder, and write its manifest."""
    from edgediag.cli import dataset_view
    from edgediag.cli.output import print_note
    from edgediag_export.datasets.catalogue import datasets_home, find_dataset

    dataset = find_dataset(name)
    with needs_extra("train"):
        from edgediag_export.datasets.catalogue.fetch import DOWNLOADS, check_request, fetch

    home = home or datasets_home()
    check_request(dataset, home, source, mirror)
    dataset_view.show_terms(dataset, home, source, mirror, as_json=as_json)
    try:
        with dataset_view.progress_shown() as progress:
            fetched = fetch(dataset, home, source=source, mirror=mirror, progress=progress)
    except KeyboardInterrupt:
        kept = "" if source else " Finished downloads are kept."
        print_note(f"Interrupted.{kept} Run the same command to go on.")
        raise typer.Exit(_INTERRUPTED) from None
    downloads = home / DOWNLOADS if fetched.is_new and source is None else None
    dataset_view.show_fetched(dataset, fetched, downloads, as_json=as_json)
