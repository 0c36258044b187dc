"""How the numbers stand in a line: recognised from a few lines, then parsed in bulk."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]
"""One row a line. Doubles, since a counter soon outgrows the 24 bits of a float32."""

_NUMBER = rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|nan\b|inf\b)"
# Not the digits in `ch1` or `m/s^2`.
_LONE_NUMBER = re.compile(rb"(?<![\w^.])" + _NUMBER)
_DECIMAL_COMMAS = re.compile(rb" *[-+]?\d+(,\d+)?( *[;\t] *[-+]?\d+(,\d+)?)+[;\t ]*")
_WORD = re.compile(r"[^\W\d][\w/^²]*")
_MAX_LABELLED_BYTES = 512
_UNITS = {"g": "g", "mg": "mg", "m/s2": "m/s2", "m/s^2": "m/s2", "m/s²": "m/s2"}
_COLUMN_NAME = re.compile(r"(a|acc\w*|g|gyro?)?_?[xyz]|ch\d+|t|time\w*|acc\w*", re.IGNORECASE)


def _spacing(separators: bytes, *, ascii_only: bool) -> bytes:
    """A translation that turns separators into spaces, and spoils what numpy would skip."""
    table = bytearray(range(256))
    for byte in [*range(32), *(range(127, 256) if ascii_only else ())]:
        table[byte] = ord("?")
    for byte in separators:
        table[byte] = ord(" ")
    table[ord("\n")] = ord("\n")
    return bytes(table)


_POINTS = _spacing(b",;\t", ascii_only=True)
_COMMAS = _spacing(b";\t", ascii_only=True).replace(b",", b".")
_LABELS = _spacing(b",;\t", ascii_only=False)


class Layout(Protocol):
    """The shape that every line of a stream has."""

    @property
    def names(self) -> tuple[str | None, ...]:
        """One a column, or None where the text gives none."""

    @property
    def units(self) -> tuple[str | None, ...]:
        """One a column, or None where the text gives none."""

    def parse(self, text: bytes) -> Rows | None:
        """The rows of these lines, or None unless all of them fit. Empty lines are ignored."""


@dataclass(frozen=True)
class Columns:
    """Bare numbers, between commas, semicolons, tabs or spaces."""

    names: tuple[str | None, ...]
    units: tuple[str | None, ...]
    decimal_commas: bool = False

    def parse(self, text: bytes) -> Rows | None:
        rows = _numbers(text, self.decimal_commas)
        return rows if rows is not None and rows.shape[1] == len(self.names) else None


@dataclass(frozen=True)
class Labelled:
    """Numbers amid words that are the same in every line, such as `x:0.12, y: -0.40 g`."""

    names: tuple[str | None, ...]
    units: tuple[str | None, ...]
    pattern: re.Pattern[bytes]

    def parse(self, text: bytes) -> Rows | None:
        spaced = text.translate(_LABELS)
        matches, lines = self.pattern.findall(spaced), spaced.split(b"\n")
        if len(matches) != len(lines) - lines.count(b""):
            return None
        values = chain.from_iterable(matches) if len(self.names) > 1 else matches
        return np.fromiter(map(float, values), np.float64).reshape(-1, len(self.names))


def recognise(lines: list[bytes], header: bytes = b"") -> Layout | None:
    """The layout that all these lines share, if any. `header` is the line before them."""
    text = b"\n".join(lines)
    decimal_commas = b"," in text and all(map(_DECIMAL_COMMAS.fullmatch, lines))
    if (rows := _numbers(text, decimal_commas)) is not None:
        names, units = _header(header, rows.shape[1])
        return Columns(names, units, decimal_commas) if len(rows) == len(lines) else None
    layout = _labelled(lines[-1])
    return layout if layout and layout.parse(text) is not None else None


def unit_named(word: str) -> str | None:
    """The unit of acceleration that a word spells."""
    return _UNITS.get(word.casefold())


def _numbers(text: bytes, decimal_commas: bool) -> Rows | None:
    spaced = text.translate(_COMMAS if decimal_commas else _POINTS).decode()
    if not spaced or spaced.isspace():
        return None
    try:
        return np.loadtxt(spaced.split("\n"), comments=None, ndmin=2)
    except ValueError:
        return None


def _header(line: bytes, count: int) -> tuple[tuple[str | None, ...], tuple[str | None, ...]]:
    """Names and units. A boot message has words too, so without separators they must be usual."""
    text = line.decode(errors="replace").strip(" #,;\t")
    fields = re.split(r"[,;\t]", text)
    separated = len(fields) > 1
    words = [_WORD.findall(field) for field in (fields if separated else text.split())]
    named = len(words) == count and all(words) and len({each[0] for each in words}) == count
    if not named or not (separated or all(_COLUMN_NAME.fullmatch(each[0]) for each in words)):
        return (None,) * count, (None,) * count
    return (
        tuple(each[0] for each in words),
        tuple(unit_named(each[-1]) if len(each) > 1 else None for each in words),
    )


def _labelled(line: bytes) -> Labelled | None:
    if len(line) > _MAX_LABELLED_BYTES or line.startswith((b"ERR", b">")):
        return None
    literals = _LONE_NUMBER.split(line.translate(_LABELS).strip())
    texts = [literal.decode(errors="replace") for literal in literals]
    if len(literals) < 2 or any("?" in text or "\ufffd" in text for text in texts):
        return None
    if any(text in ("", ".") for text in texts[1:-1]):
        return None
    parts = []
    for literal in literals:
        pieces = [re.escape(piece) for piece in literal.split()]
        parts.append(b" *".join([b"", *pieces, b""]) if pieces else b" +" if literal else b"")
    words = [_WORD.findall(text) for text in texts]
    units = [unit_named(each[0]) if each else None for each in words[1:]]
    # In `x:1 g:2` the g is a label, and in `x:1 g y:2 g` a unit.
    for index, text in enumerate(texts[1:-1]):
        if len(words[index + 1]) == 1 and text.rstrip().endswith((":", "=")):
            units[index] = None
    labels = [[word for word in each if not unit_named(word)] for each in words[:-1]]
    names = tuple(each[-1] if each else None for each in labels)
    if None in names or len(set(names)) < len(names):
        names = (None,) * len(names)
    parts[0], parts[-1] = b"(?m)^" + (parts[0] or b" *"), (parts[-1] or b" *") + b"$"
    return Labelled(names, tuple(units), re.compile((b"(" + _NUMBER + b")").join(parts)))
