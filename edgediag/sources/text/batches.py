"""Rows that hold several samples of each axis under numbered names, such as `x[0]` to `z[7]`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import UsageError
from edgediag.signal.roles import names_an_axis
from edgediag.signal.units import Heading
from edgediag.sources.text.buffers import MIN_BUFFER_VALUES, are_alike

if TYPE_CHECKING:
    from edgediag.sources.text.layout import Parsed

_NUMBERED = re.compile(r"(.*?)[ _.]?(\[)?(\d{1,5})\]?")
_CHANNEL = re.compile(r"(?i)(ch(an(nel)?)?|ai)?")
# Fewer than this are commonly several sensors.
_MANY = 8

Parse = Callable[[list[str]], Iterator["Parsed"]]


class Batches(NamedTuple):
    """`columns[sample]` lists where that sample's numbers are. A row's time serves them all."""

    headings: list[Heading]
    columns: list[list[int]]

    def unfolded(self, parse: Parse, lines: list[str]) -> Iterator["Parsed"]:
        """What `parse` gives, with a row for each sample."""
        for item in parse(lines):
            if isinstance(item, np.ndarray):
                yield item[:, self.columns].reshape(-1, len(self.headings))
            else:
                yield item * len(self.columns) if isinstance(item, int) else item


def find_batches(
    headings: list[Heading], first_rows: Callable[[], Float64Array], axes: int | None
) -> Batches | None:
    """None if each column is a channel. Where the names leave that open, `axes` is asked for."""
    groups: dict[str, list[int]] = defaultdict(list)
    numbered = [_NUMBERED.fullmatch(each.name) for each in headings]
    for at, found in enumerate(numbered):
        if found and not _CHANNEL.fullmatch(found[1]):
            groups[found[1]].append(at)
    count = max(map(len, groups.values()), default=0)
    groups = {stem: columns for stem, columns in groups.items() if len(columns) == count}
    taken = sorted(at for columns in groups.values() for at in columns)
    if count < 2 or (axes or 0) >= len(taken):
        return None
    first, rows = numbered[taken[0]], first_rows()
    assert first
    of_axes = all(map(names_an_axis, groups))
    # Sensors are counted from 1, and the samples of a packet from 0.
    packed = count >= _MANY or (of_axes and bool(first[2] or (count > 3 and int(first[3]) == 0)))
    possible = packed or (of_axes and count > 3)
    alike = all(are_alike(rows[:, columns]) for columns in groups.values())
    if not (axes or count >= MIN_BUFFER_VALUES or (possible and alike)):
        return None
    if len(groups) == 1 and axes and axes > 1 and count % axes == 0:
        ((stem, columns),) = groups.items()
        groups = {f"{stem}_{axis}": columns[axis::axes] for axis in range(axes)}
    elif axes != len(groups) and (axes or not (of_axes and packed)):
        raise UsageError(
            f"Each line holds {headings[taken[0]].name} to {headings[taken[-1]].name}. If they are "
            f"several samples, give the number of axes. If each is a channel, give {len(taken)}.",
            setting="axes",
        )
    others = [at for at in range(len(headings)) if at not in taken]
    return Batches(
        [headings[at] for at in others]
        + [Heading(stem, headings[columns[0]].unit) for stem, columns in groups.items()],
        [[*others, *sample] for sample in zip(*groups.values(), strict=True)],
    )
