"""Teleplot's one variable a line, gathered into one sample a line."""

import re
from collections import Counter

from edgediag.sources.text.layouts import Columns, unit_named

_VARIABLE = re.compile(rb">([^:\x00-\x1f]{1,64}):([^|\xc2\xa7]+)(?:\xc2?\xa7([^|]*))?(?:\|.*)?")
_UNIT_AND_FLAGS = re.compile(rb"(?:\||\xc2?\xa7).*")
_BATCHED = re.compile(rb"[;:]")
_POINT = re.compile(rb"[^; ][^;]*")
_MAX_OTHER_NAMES = 64
_LOST = b"?"


def is_variable(line: bytes) -> bool:
    """Whether a line gives values of a variable."""
    return _VARIABLE.fullmatch(line) is not None


class Teleplot:
    """The channels are the variables that these first lines give most often, in their order."""

    def __init__(self, lines: list[bytes]) -> None:
        matches = [match for line in lines if (match := _VARIABLE.fullmatch(line))]
        counts = Counter(match[1] for match in matches)
        most = max(counts.values())
        names = [name for name, count in counts.items() if count >= most - 1 and 2 * count > most]
        # A host joins anywhere in the round, and must start it at the same place every time.
        first = names.index(min(names, key=lambda name: (name[-1:] not in b"xX", name)))
        self._names = names[first:] + names[:first]
        self._places = {b">" + name: place for place, name in enumerate(self._names)}
        self._others = set(counts) - set(names)
        self._round: list[bytes] = []
        self._place = self._batch = 0
        units = {match[1]: (match[3] or b"").decode(errors="replace") for match in matches}
        self.layout = Columns(
            tuple(name.decode(errors="replace") for name in self._names),
            tuple(unit_named(units[name].strip()) for name in self._names),
        )

    def gather(self, text: bytes) -> bytes:
        """A line of bare numbers for each whole sample, and an unreadable one for each lost."""
        samples: list[bytes] = []
        places, values, previous = self._places, self._round, self._place
        width = len(places)
        if b"|" in text or b"\xa7" in text:
            text = _UNIT_AND_FLAGS.sub(b"", text)
        for line in text.split(b"\n"):
            name, _, value = line.partition(b":")
            place = places.get(name)
            if place is None:
                # With several variables, a damaged line shows as a hole in its round.
                if width == 1 and line and self._is_damaged(line):
                    samples += [_LOST] * max(self._batch, 1)
                continue
            if values and place <= previous:
                samples += [_LOST] * self._batch
                values.clear()
            previous = place
            values.append(value or _LOST)
            if len(values) == width:
                samples += self._rows(values)
                values.clear()
        self._place = previous
        return b"\n".join(samples)

    def _rows(self, values: list[bytes]) -> list[bytes]:
        """The samples of one round. A variable may give several, each after a time."""
        row = b" ".join(values)
        if not _BATCHED.search(row):
            self._batch = 1
            return [row]
        columns = [[each.rpartition(b":")[2] for each in _POINT.findall(text)] for text in values]
        self._batch = max(map(len, columns))
        if min(map(len, columns)) < self._batch:
            return [_LOST] * self._batch
        return list(map(b" ".join, zip(*columns, strict=True)))

    def _is_damaged(self, line: bytes) -> bool:
        """Logs are no loss. A new name may be a damaged one, until it comes again."""
        match = _VARIABLE.fullmatch(line)
        if match is None:
            return line.startswith((b">", b"ERR")) or self._names[0] + b":" in line
        known = match[1] in self._others
        if len(self._others) < _MAX_OTHER_NAMES:
            self._others.add(match[1])
        return not known
