"""Reading a manifest CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from edgediag.errors import DataError
from edgediag.inference.card import MAX_RATE_HZ

MAX_MANIFEST_BYTES = 64 << 20
_SEPARATORS = ",;\t|"
_COLUMNS = ("path", "label", "specimen", "rate", "channel")
_MAX_LINES_ABOVE_HEADER = 100
_MISSING_SHOWN = 3


@dataclass(frozen=True)
class Entry:
    """One labelled file. The optional fields are None where nobody has stated them."""

    path: Path
    label: str
    specimen: str | None = None
    rate_hz: float | None = None
    channel: str | None = None


def read_manifest(path: Path) -> list[Entry]:
    """Every row, with each file known to exist."""
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise DataError(
            f"{path} is larger than {MAX_MANIFEST_BYTES >> 20} MB, the limit for a manifest."
        )
    text = str(charset_normalizer.from_bytes(path.read_bytes()).best() or "")
    try:
        entries = {line: _entry(cells, path, line) for line, cells in _rows(text, path)}
    except csv.Error as error:
        raise DataError(f"{path} is not a readable CSV file ({error}). Save it again.") from error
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


def _rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    lines = list(io.StringIO(text, newline=None))
    header_line, separator, names = _find_header(lines, path)
    for name in _COLUMNS:
        if names.count(name) > 1:
            raise DataError(f"{path} has more than one column named {name}. Keep one.")
    reader = csv.reader(
        (line.rstrip() + "\n" for line in lines[header_line:]),
        delimiter=separator,
        skipinitialspace=True,
    )
    for row in reader:
        line = header_line + reader.line_num
        cells = [cell.strip() for cell in row]
        named = dict(zip(names, cells, strict=False))
        if not any(cells) or _is_comment(cells[0], named, path.parent):
            continue
        if any(cells[len(names) :]):
            raise DataError(
                f"{path}, line {line}, has more cells than the header. Put double quotes around "
                f"any value that contains {separator!r}."
            )
        if [cell.casefold() for cell in cells[: len(names)]] != names:
            yield line, named


def _is_comment(first: str, cells: dict[str, str], folder: Path) -> bool:
    """A remark or a row switched off with `#`, but not a row whose first value starts with one."""
    if not first.startswith("#"):
        return False
    switched_off = first == cells.get("path") and not (folder / first).is_file()
    return switched_off or not cells.get("label")


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_MAX_LINES_ABOVE_HEADER], 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip().casefold() for cell in cells]
            if "path" in names and "label" in names:
                return number, separator, names
    raise DataError(
        f"{path} is not a manifest: no row names the columns path and label. Give a CSV file "
        "whose header is path,label or a folder with one subfolder a label."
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
