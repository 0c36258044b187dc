"""The recordings in a folder, in the order in which they were made."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from edgediag.errors import DataError

_COMPANION_SUFFIXES = frozenset({".html", ".md", ".pdf", ".png", ".jpg", ".toml", ".tdms_index"})
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _SHORT_YEAR = r"(?P<year>(?:19|20)\d\d)", r"(?P<year>\d\d)"
_CLOCK = (
    r"(?:\D{0,4}?(?P<hour>\d\d|\d(?=\D))(?:\D?(?P<minute>\d\d)(?:\D?(?P<second>\d\d)\d{0,6})?)?"
    r"(?:\W?(?P<half>[ap])m\b)?)?(?!\d)"
)
_DAY, _MONTH = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)"
_PACKED_DAY, _PACKED_MONTH = r"(?P<day>\d\d)", r"(?P<month>\d\d)"
_NAMED_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*"


def _layouts(*dates: str) -> list[re.Pattern[str]]:
    return [re.compile(rf"(?<!\d){date}{_CLOCK}") for date in dates]


# Within a group the layouts are rivals. A later group is tried only if no earlier one fits.
_LAYOUT_GROUPS = (
    _layouts(
        rf"{_YEAR}\D{_MONTH}\D{_DAY}",
        rf"{_DAY}\D{_MONTH}\D{_YEAR}",
        rf"{_MONTH}\D{_DAY}\D{_YEAR}",
    ),
    _layouts(
        rf"{_YEAR}\D?{_NAMED_MONTH}\D?{_DAY}",
        rf"{_DAY}\D?{_NAMED_MONTH}\D?{_YEAR}",
        rf"{_NAMED_MONTH}\D?{_DAY}\D\D?{_YEAR}",
    ),
    _layouts(
        rf"{_YEAR}{_PACKED_MONTH}{_PACKED_DAY}",
        rf"{_PACKED_DAY}{_PACKED_MONTH}{_YEAR}",
        rf"{_PACKED_MONTH}{_PACKED_DAY}{_YEAR}",
    ),
    _layouts(
        rf"{_SHORT_YEAR}[-._]{_PACKED_MONTH}[-._]{_PACKED_DAY}",
        rf"{_PACKED_DAY}[-._]{_PACKED_MONTH}[-._]{_SHORT_YEAR}",
        rf"{_PACKED_MONTH}[-._]{_PACKED_DAY}[-._]{_SHORT_YEAR}",
    ),
)
_UNIX_TIME = re.compile(r"(?<!\d)(1\d{9})(?:\d{3})?(?!\d)")


def snapshots_in(folder: Path) -> tuple[list[tuple[Path, datetime | None]], list[Path]]:
    """Each recording with the time in its name, oldest first, and any that lack the others' time.

    Without times it is the order of the names, in which `2.wav` comes before `10.wav`.
    """
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Name the folder that holds the snapshots.")
    if not (paths := recordings_in(folder)):
        raise DataError(f"{folder} holds no recordings. Name the folder that holds the snapshots.")
    paths.sort(key=natural_order)
    readings = _readings(paths)
    if not readings:
        return [(path, None) for path in paths], []
    orders = [sorted(times, key=times.__getitem__) for times in readings]
    if clash := next(
        (pair for o in orders for pair in zip(orders[0], o, strict=False) if pair[0] != pair[1]),
        None,
    ):
        raise DataError(
            f"The dates in {folder} can be read in more than one way, so it is not clear whether "
            f"{clash[0].name} or {clash[1].name} came first. Name them with the year first, as in "
            "2024-03-01-14-30.wav."
        )
    # Where the order is clear but the dates are not, no date is claimed.
    times = readings[0] if all(each == readings[0] for each in readings) else {}
    return [(path, times.get(path)) for path in orders[0]], [
        p for p in paths if p not in readings[0]
    ]


def recordings_in(folder: Path) -> list[Path]:
    """Its files, but for those that are plainly something else."""
    return [path for path in folder.iterdir() if path.is_file() and not _is_companion(path)]


def time_in_name(path: Path) -> datetime | None:
    """None also where it could be read in several ways."""
    times = {each[path] for each in _readings([path])}
    return times.pop() if len(times) == 1 else None


def natural_order(path: Path) -> tuple[list[int | str], str]:
    """Sorts names with their numbers by value."""
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _readings(paths: list[Path]) -> list[dict[Path, datetime]]:
    """The times under each layout that fits the most names, provided that it fits most of them."""
    groups = [
        [{p: time for p in paths if (time := _time_in(p, layout))} for layout in layouts]
        for layouts in _LAYOUT_GROUPS
    ]
    stamps = ((path, _UNIX_TIME.search(path.name)) for path in paths)
    groups.append(
        [{path: datetime.fromtimestamp(int(found[1])) for path, found in stamps if found}]
    )
    most = max(len(times) for group in groups for times in group)
    if 2 * most <= len(paths):
        return []
    best = next(g for g in groups if any(len(times) == most for times in g))
    return [times for times in best if len(times) == most]


def _time_in(path: Path, layout: re.Pattern[str]) -> datetime | None:
    if not (found := layout.search(path.name.casefold())):
        return None
    parts = found.groupdict("0")
    month = _MONTHS.index(parts["month"]) + 1 if parts["month"] in _MONTHS else int(parts["month"])
    year, day, hour = int(parts["year"]), int(parts["day"]), int(parts["hour"])
    year += 2000 * (year < 100)
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    with suppress(ValueError):
        date = datetime(year, month, day)
        with suppress(ValueError):
            return date.replace(hour=hour, minute=int(parts["minute"]), second=int(parts["second"]))
        # What follows the date is a running number, by which the names are already sorted.
        return date
    return None


def _is_companion(path: Path) -> bool:
    name = path.name.casefold()
    return (
        name.startswith((".", "readme", "manifest.")) or path.suffix.lower() in _COMPANION_SUFFIXES
    )
