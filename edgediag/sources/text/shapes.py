"""What stays the same from line to line of a board's text, and what it calls its numbers.

A line's shape is the line without its numbers. A sample is one round of shapes, most often of one.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from edgediag.signal.roles import Role, names_acceleration, role_of, words_of
from edgediag.signal.units import SENSOR_QUANTITIES, Heading, find_unit, split_unit, symbol_of

AGREEING_LINES = 16
"""Boot messages hold stray numbers, so a few lines do not settle the round."""
NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|nan\b|inf\b)"
_DATE = r"(?:20\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]20\d\d)(?![\d.])"
STAMP = (
    rf"(?:{_DATE}[ T_])?(?:\d\d?:\d\d?:\d\d?\.\d+(?:,\d{{3}}(?=\]))?"
    r"|\d\d?:\d\d:\d\d(?::\d{3}\b|,\d{3}(?= )|(?=[^\d:\n])))(?: ?[AP]M|Z|[-+]\d\d:\d\d)?"
)
POINTS = r"[-+\d.eE:;naif ]+"
"""The value of a Teleplot variable: one or more numbers, each perhaps after its time."""

_TELEPLOT_LINES = 48
_LONGEST_ROUND = 24
_LONGEST_LABELLED = 8192
_MARKUP = r"\x1b\[[\d;]*m|<\w+>"
"""A logger's colours, and its level such as `<inf>`."""
# The digits in `ch1`, `m/s^2`, `MPU-6050` and `Sensor 2:` are part of a word.
_WORD = r"[A-Z]{3,}-\d+\b(?!\.)|[^\W\d][\w^]*+(?:[ #\[(-]+\d\d?(?=[\])]?[:=](?!\d\d:)))?"
_TOKEN = re.compile(rf"({STAMP})|({_DATE})|({NUMBER})|[XYZxyz](?=\d+\.\d)|{_WORD}|{_MARKUP}")
_VARIABLE = re.compile(rf"(>[^:\0-\x1f]{{1,64}}:){POINTS}((?:[§\ufffd|].*)?)")
_UNIT = re.compile(r"[(\[§\ufffd]?([^\s:=,;|()\[\]]++(?: [CF]\b)?+)[)\]]?(?! ?[:=])")
_EDGES = " \t,;"


class Shape(NamedTuple):
    """The text around a line's values, and the pattern of each value."""

    texts: tuple[str, ...]
    values: tuple[str, ...]

    @property
    def is_bare(self) -> bool:
        """Whether there are only separators between its values."""
        return not any(self.texts)

    @property
    def is_teleplot(self) -> bool:
        """Whether it gives a Teleplot variable."""
        return self.values == (POINTS,)

    @property
    def label(self) -> str:
        """The words before its first number."""
        return words_of(_label(self.texts[self.values[:1] == (STAMP,)]).name)

    def starts(self, cycle: list["Shape"]) -> bool:
        """Whether a round can start with this line: not with a y axis, nor with one that recurs."""
        return cycle.count(self) == 1 and not re.search(r"(\b\w?|acc|el)[yz]$", self.label)


def shape_of(line: str) -> Shape | None:
    """None for a line with nothing on it but a serial monitor's timestamp."""
    if variable := _VARIABLE.fullmatch(line):
        return Shape((variable[1], variable[2].partition("|")[0].strip()), (POINTS,))
    if line.startswith("ERR") or (len(line) > _LONGEST_LABELLED and re.search(r"[^\W\deE]", line)):
        return Shape((line[:_LONGEST_LABELLED],), ())
    texts, values, end = [], [], 0
    for found in _TOKEN.finditer(line):
        if found.lastindex:
            texts.append(line[end : found.start()])
            values.append((STAMP, _DATE, NUMBER)[found.lastindex - 1])
            end = found.end()
    texts = [" ".join(text.split()).strip(_EDGES) for text in (*texts, line[end:])]
    blank = NUMBER not in values and not "".join(texts).strip("[]->" if values else "")
    return None if blank else Shape(tuple(texts), tuple(values))


def find_round(shapes: Sequence[Shape]) -> tuple[list[Shape], int] | None:
    """The round that the last lines keep to, if they do, and how many lines that is."""
    if variables := [at for at, shape in enumerate(shapes) if shape.is_teleplot]:
        if len(variables) < _TELEPLOT_LINES:
            return None
        first = variables[-_TELEPLOT_LINES]
        counts = Counter(shape for shape in shapes[first:] if shape.is_teleplot)
        most = max(counts.values())
        usual = [shape for shape, count in counts.items() if count >= max(most - 1, most / 2 + 0.5)]
        return usual, len(shapes) - first
    for period in range(1, _LONGEST_ROUND + 1):
        count = max(AGREEING_LINES, 3 * period)
        if len(shapes) >= count and shapes[-count:-period] == shapes[period - count :]:
            found = _sample_in(list(shapes[-period:]))
            return (found, count) if any(NUMBER in shape.values for shape in found) else None
    return None


def _sample_in(cycle: list[Shape]) -> list[Shape]:
    """Lines that come twice running are samples, and what comes between them only a remark."""
    # One axis a line needs no names, if a line of text ends each sample.
    if len(cycle) <= 4 and all(shape.is_bare == bool(shape.values) for shape in cycle):
        return cycle if len(cycle) == 1 or not all(shape.values for shape in cycle) else []
    twice = cycle + cycle
    for size in range(1, len(cycle) // 2 + 1):
        for at in range(len(cycle)):
            block = twice[at : at + size]
            if block == twice[at + size : at + 2 * size] and any(each.values for each in block):
                return block
    return cycle if any(cycle.count(shape) == 1 for shape in cycle) else []


def in_order(cycle: list[Shape]) -> list[Shape]:
    """The round from its accelerometer or its x axis on, wherever a host joined it."""
    axes = [each for each in cycle if role_of(each.label) is Role.VIBRATION]
    ranks = [
        (
            not x.starts(cycle),
            x not in axes,
            not names_acceleration(x.label),
            x.label[-1:] != "x",
            x,
        )
        for x in cycle
    ]
    first = ranks.index(min(ranks))
    return cycle[first:] + cycle[:first]


def headings_of(cycle: list[Shape]) -> list[Heading]:
    """A heading for each value. `Rotation X: 1, Y: 2 rad/s` gives both its group and its unit."""
    found: list[tuple[str, str, str | None]] = []
    group, title = "", list[str]()
    for shape in cycle:
        labels, units = list(shape.texts), list[str | None]()
        if not {NUMBER, POINTS} & set(shape.values):
            group = " ".join(title := _words(" ".join(labels)))
        for at, text in enumerate(labels[1:], 1):
            after = _UNIT.match(text)
            units.append(symbol_of(after[1]) if after and shape.values[at - 1] != STAMP else None)
            labels[at] = text[after.end() :] if after and units[-1] else text
        # A label serves the numbers that follow it without one.
        starts = [
            at
            for at in range(len(shape.values))
            if not at or shape.values[at - 1 : at + 1] != (NUMBER, NUMBER) or _words(labels[at])
        ]
        for at, end in pairwise([*starts, len(shape.values)]):
            if shape.values[at] in (STAMP, _DATE):
                found.append(("", "time" if shape.values[at] == STAMP else "date", "s"))
                continue
            label, unit = _label(labels[at])
            prefix, names = _names(_words(label) or title, end - at, "," in label or "/" in label)
            group = prefix or (group if names[0].casefold() in ("x", "y", "z") else "")
            # A sensor's unit after the last of them is that of all.
            closing = find_unit(units[end - 1])
            unit = unit or (closing.symbol if closing and closing[1] in SENSOR_QUANTITIES else None)
            found += [(group, name, units[at + n] or unit) for n, name in enumerate(names)]
    return _qualified(found)


def _label(text: str) -> Heading:
    text = re.sub(_MARKUP, "", text).strip(' :=,;|"[{')
    # In `a/g:` the g is a gyroscope.
    return split_unit(text) if re.search(r"[(\[_]| in ", text) else Heading(text)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*(?:[ #\[(-]+\d+)?", text)


def _names(words: list[str], count: int, listed: bool) -> tuple[str, list[str]]:
    """The words before the names, and a name for each of the numbers that follow one label."""
    if not words:
        return "", [""] * count
    axes = all(word[-1] in "xyzXYZ" for word in words[-count:])
    if count == 1 or (len(words) >= count and (listed or axes)):
        return " ".join(words[:-count]), words[-count:]
    # Three numbers are a vector, and so are those of each word in `a/g:`.
    vectors = count // 3
    if count % 3 == 0 and (vectors == 1 or (listed and len(words) >= vectors)):
        return " ".join(words[:-vectors]), [
            f"{w}_{axis}" for w in words[-vectors:] for axis in "xyz"
        ]
    return " ".join(words[:-1]), [f"{words[-1]}_{index}" for index in range(count)]


def _qualified(found: list[tuple[str, str, str | None]]) -> list[Heading]:
    """A name takes its group's if it would be ambiguous, or pass for vibration, without."""
    sensors = {group for group, _, _ in found if role_of(group) is Role.VIBRATION}
    uses = Counter(name for group, name, _ in found if group in sensors)
    headings, vectors, units = [], list[int](), dict[int, str]()
    for at, (group, name, unit) in enumerate(found):
        # The axes of one vector share any unit that one of them states.
        follows = name[-1:] in tuple("yzYZ") and found[at - 1][0] == group
        vectors.append(vectors[-1] if at and follows and found[at - 1][1][:-1] == name[:-1] else at)
        units |= {vectors[-1]: unit} if unit else {}
    for vector, (group, name, unit) in zip(vectors, found, strict=True):
        short = not name or (group in sensors and uses[name] == 1)
        headings.append(
            Heading(name if short else f"{group} {name}".strip(), unit or units.get(vector))
        )
    return headings
