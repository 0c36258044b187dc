"""A page of results: sections of tables, charts and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgediag.reports.charts import Chart
from edgediag.reports.page import write_page


@dataclass(frozen=True)
class Table:
    """Rows of text. The first cell of each names the row, and the rest are figures."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """What stands under one heading, in order. A string is a paragraph."""

    heading: str
    parts: Sequence[Table | Chart | str]


def write_results(
    path: Path, *, kind: str, name: str, subject: str, sections: Sequence[Section]
) -> None:
    """Write the page whole or not at all. `kind` stands above the title `name`, `subject` below."""
    write_page(path, "results.html", kind=kind, name=name, subject=subject, sections=sections)
