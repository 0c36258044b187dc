"""The labelled files that a manifest lists."""

import re
from dataclasses import dataclass
from pathlib import Path

from edgediag.errors import DataError
from edgediag.inference.card import MAX_RATE_HZ
from edgediag.signal.units import symbol_of
from edgediag.sources.manifest.sheet import Sheet
from edgediag_export.datasets.labels import name_key

_MISSING_SHOWN = 3


@dataclass(frozen=True)
class Entry:
    """One labelled file. The optional fields are None where nobody has stated them."""

    path: Path
    label: str
    specimen: str | None = None
    rate_hz: float | None = None
    channel: str | None = None
    unit: str | None = None


def read_manifest(path: Path) -> list[Entry]:
    """Every row, with each file known to exist."""
    sheet = Sheet.read(path)
    rows = dict(sheet.rows())
    _refuse_cut_short(sheet, rows)
    entries = {line: _entry(cells, path, line) for line, cells in rows.items()}
    if not entries:
        raise DataError(f"{path} lists no recordings. Add a row for each, below the header.")
    missing = [
        f"{entry.path} (line {line})" for line, entry in entries.items() if not entry.path.is_file()
    ]
    if missing:
        more = len(missing) - _MISSING_SHOWN
        raise DataError(
            f"{path} lists a file that does not exist: {', '.join(missing[:_MISSING_SHOWN])}"
            f"{f' and {more} more' if more > 0 else ''}. Correct or remove the row; paths are "
            "relative to the manifest."
        )
    return list(entries.values())


def _refuse_cut_short(sheet: Sheet, rows: dict[int, dict[str, str]]) -> None:
    """A last line without its ending may have lost part of a label or a rate."""
    line = len(sheet.lines)
    if line not in rows or sheet.lines[-1].endswith(("\r", "\n")):
        return
    name, last = list(rows[line].items())[-1]
    others = {name_key(cells.get(name, "")) for at, cells in rows.items() if at != line}
    key = name_key(last)
    partial = key and key not in others and any(other.startswith(key) for other in others)
    if partial and name in ("label", "rate"):
        raise DataError(
            f"{sheet.path}, line {line}, seems cut short at the {name} {last!r}. Complete it, "
            "or end the line if it is right."
        )


def _entry(cells: dict[str, str], manifest: Path, line: int) -> Entry:
    where = f"{manifest}, line {line},"
    for name in ("path", "label"):
        if not cells.get(name):
            raise DataError(f"{where} has no {name}. Fill it in or remove the row.")
        if "\n" in cells[name]:
            raise DataError(f"{where} has a {name} of several lines. Close its double quote.")
    if re.search(r"[\x00-\x08\x0e-\x1f]", cells["label"]):
        raise DataError(f"{where} has control characters in {cells['label']!r}. Retype the label.")
    path = manifest.parent / cells["path"]
    if not path.is_file():
        path = manifest.parent / cells["path"].replace("\\", "/")
    return Entry(
        path,
        cells["label"],
        specimen=cells.get("specimen") or None,
        rate_hz=_rate_hz(cells["rate"], where) if cells.get("rate") else None,
        channel=cells.get("channel") or None,
        unit=symbol_of(cells.get("unit")),
    )


def _rate_hz(text: str, where: str) -> float:
    if re.fullmatch(r"\d{1,3}[.,]\d{3}", text):
        raise DataError(
            f"{where} has the rate {text!r}, whose mark may be for decimals or for thousands. "
            "Write it in Hz with no thousands separator, such as 12000."
        )
    try:
        rate_hz = float("".join(text.split()).replace(",", "."))
    except ValueError:
        rate_hz = 0
    if not 1 <= rate_hz <= MAX_RATE_HZ:
        raise DataError(f"{where} has the rate {text!r}. Write a number of Hz, such as 12000.")
    return rate_hz
