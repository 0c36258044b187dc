"""What `dataset list` and `dataset fetch` show."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from edgediag.cli.output import print_facts, print_json, print_line, print_note, printable
from edgediag.cli.wording import counted
from edgediag_export.datasets.catalogue import datasets_home
from edgediag_export.datasets.catalogue.dataset import Dataset
from edgediag_export.datasets.catalogue.folder import MANIFEST, is_whole

if TYPE_CHECKING:
    from edgediag_export.datasets.catalogue.fetch import Fetched

_NAMES_SHOWN = 5


def show_datasets(datasets: Iterable[Dataset], home: Path, *, as_json: bool) -> None:
    """One row a dataset."""
    if as_json:
        for dataset in datasets:
            print_json(_record(dataset, home))
        return
    print_line(f"{'Name':<22}{'Classes':>7}{'Download':>15}  Fetched  Contents")
    for each in datasets:
        fetched = "yes" if is_whole(home / each.name) else "no"
        print_line(
            f"{each.name:<22}{len(each.labels):>7}{_size(each):>15}  {fetched:<9}{each.summary}"
        )
    print_line(f"They are kept in {home}. To get one, run: edgediag dataset fetch NAME")


def show_terms(
    dataset: Dataset, home: Path, source: Path | None, mirror: str | None, *, as_json: bool
) -> None:
    """What the user should know before anything is downloaded."""
    if as_json:
        print_json(_record(dataset, home))
        return
    facts = {"Dataset": f"{dataset.name}: {dataset.summary}"}
    facts |= {"Credit": dataset.credit, "Terms": dataset.terms}
    facts["From"] = str(source or mirror or dataset.origin)
    if source is None:
        facts["Download"] = f"{_size(dataset)} in {counted(len(dataset.downloads), 'file')}"
    print_facts(facts)


@contextmanager
def progress_shown() -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar on a terminal, and elsewhere a line for each step. Both go to standard error."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    live = sys.stderr.isatty()
    bar = Progress(*columns, TimeRemainingColumn(), console=Console(stderr=True), transient=True)
    current = ""

    def show(step: str, done: int, total: int | None) -> None:
        nonlocal current
        if step != current:
            current = step
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(printable(step), total=total)
            if live:
                bar.start()
            else:
                print_note(f"{step}.")
        bar.update(bar.task_ids[0], completed=done)

    try:
        yield show
    finally:
        if live:
            bar.stop()


def show_fetched(
    dataset: Dataset, fetched: "Fetched", downloads: Path | None, *, as_json: bool
) -> None:
    """Where the dataset is, and how to use it."""
    folder = fetched.manifest.parent
    if names := fetched.unofficial:
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        print_note(
            f"Used, but without the official checksum: {', '.join(names[:_NAMES_SHOWN])}{more}. "
            "Results may not compare with published ones."
        )
    if not fetched.is_new:
        print_note(f"{folder} was there already. To make it again, delete it first.")
    if as_json:
        facts = {"manifest": str(fetched.manifest), "recordings": fetched.recordings}
        print_json({"type": "fetched", "name": dataset.name, **facts, "unofficial": names})
        return
    print_line(f"{fetched.manifest} lists {counted(fetched.recordings, 'recording')}.")
    if downloads:
        print_line(f"The downloads in {downloads} may be deleted.")
    by_name = folder.parent.resolve() == datasets_home().resolve()
    data = dataset.name if by_name and not Path(dataset.name).exists() else str(folder)
    print_line(f"To train on it, run: edgediag train {shlex.quote(data)}")


def _size(dataset: Dataset) -> str:
    return ("" if dataset.size_is_exact else "about ") + decimal(dataset.download_bytes)


def _record(dataset: Dataset, home: Path) -> dict[str, object]:
    folder = home / dataset.name
    names = ("name", "summary", "labels", "credit", "terms", "origin", "download_bytes")
    return {
        "type": "dataset",
        **{name: getattr(dataset, name) for name in names},
        "manifest": str(folder / MANIFEST) if is_whole(folder) else None,
    }
