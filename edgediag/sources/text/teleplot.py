"""Teleplot's one variable a line, gathered into one sample a line."""

import re
from collections import Counter

from edgediag.sources.text.layouts import Columns, unit_named

_VARIABLE = re.compile(rb">([^:\x00-\x1f]{1,64}):([^|\xc2\xa7]+)(?:\xc2?\xa7([^|]*))?(?:\|.*)?")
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
        self._places = {name: place for place, name in enumerate(self._names)}
        self._others = set(counts) - set(names)
        self._round: list[list[bytes]] = []
        self._place = len(names)
        self._batch = 0
        units = {match[1]: (match[3] or b"").decode(errors="replace") for match in matches}
        self.layout = Columns(
            tuple(name.decode(errors="replace") for name in self._names),
            tuple(unit_named(units[name].strip()) for name in self._names),
        )

    def gather(self, lines: list[bytes]) -> list[bytes]:
        """A line of bare numbers for each whole sample, and an unreadable one for each lost."""
        samples: list[bytes] = []
        width = len(self._names)
        for line in lines:
            match = _VARIABLE.fullmatch(line)
            place = self._places.get(match[1]) if match else None
            if match is None or place is None:
                # With several variables, a damaged line shows as a hole in its round.
                if width == 1 and self._is_damaged(line, match):
                    samples += [_LOST] * max(self._batch, 1)
                continue
            if place <= self._place:
                samples += [_LOST] * self._batch if self._round else []
                self._round = []
            self._place = place
            text = match[2]
            if b";" in text or b":" in text:
                values = [each.rpartition(b":")[2] for each in text.split(b";") if each.strip()]
            else:
                values = [text]
            self._round.append(values)
            if len(self._round) == width:
                self._batch = max(map(len, self._round))
                even = min(map(len, self._round)) == self._batch
                rows = map(b" ".join, zip(*self._round, strict=False))
                samples += rows if even else [_LOST] * self._batch
                self._round = []
                self._place = width
        return samples

    def _is_damaged(self, line: bytes, match: re.Match[bytes] | None) -> bool:
        """Logs are no loss. A new name may be a damaged one, until it comes again."""
        if match is None:
            return line.startswith((b">", b"ERR")) or self._names[0] + b":" in line
        known = match[1] in self._others
        if len(self._others) < _MAX_OTHER_NAMES:
            self._others.add(match[1])
        return not known
