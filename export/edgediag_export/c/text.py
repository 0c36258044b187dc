"""C source, as constants with names. It counts the bytes that they take in flash."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

NOTICE = "/* Written by `edgediag export --target c`. */"


def number(value: float) -> str:
    """A float, exactly."""
    return np.format_float_scientific(np.float32(value), trim="0") + "f"


def integer(value: int) -> str:
    """What it wraps around to in 32 bits."""
    wrapped = (int(value) + 2**31) % 2**32 - 2**31
    return "INT32_MIN" if wrapped == -(2**31) else str(wrapped)


def string(text: str) -> str:
    """A literal of its UTF-8, in which no character can mean anything to a compiler."""
    spelled = (
        chr(byte)
        if chr(byte).isascii() and (chr(byte).isalnum() or chr(byte) in " _-.")
        else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(spelled)}"'


def braces(*items: object, **fields: object) -> str:
    """An initialiser."""
    named = (f".{name} = {value}" for name, value in fields.items())
    return "{" + ", ".join([*map(str, items), *named]) + "}"


class Source:
    """One generated file."""

    def __init__(self, *includes: str) -> None:
        self.lines = [NOTICE, *(f'#include "{each}"' for each in includes), ""]
        self._bytes: Counter[bool | None] = Counter()
        self._with_dsp: bool | None = None

    @property
    def flash_bytes(self) -> int:
        """On the path whose constants are the largest."""
        return self._bytes[None] + max(self._bytes[True], self._bytes[False])

    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def add(self, statement: str, size: int) -> None:
        self.lines += (
            textwrap.wrap(
                statement,
                100,
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
            if '"' not in statement
            else [statement]
        )
        self._bytes[self._with_dsp] += size

    def array(
        self, kind: str, name: str, items: list[str], item_bytes: int, *, shared: bool = False
    ) -> str:
        """Define an array, and return its name. C has no empty ones."""
        if not items:
            return "NULL"
        self.add(
            f"{'' if shared else 'static '}const {kind} {name}[] = {braces(*items)};",
            len(items) * item_bytes,
        )
        return name

    def floats(self, name: str, values: ArrayLike, *, shared: bool = False) -> str:
        return self.array("float", name, [*map(number, np.ravel(values))], 4, shared=shared)

    def integers(self, name: str, values: NDArray[Any]) -> str:
        return self.array("int32_t", name, [*map(integer, values)], 4)

    def values(self, name: str, values: NDArray[Any]) -> str:
        """A `Values`."""
        unit = float(np.abs(values).max(initial=0)) / 32767 or 1.0
        counts = [str(round(each / unit)) for each in values]
        return braces(self.array("int16_t", name, counts, 2), number(unit))

    def weights(self, name: str, values: NDArray[np.int8]) -> str:
        """Bytes that begin on a word."""
        kind = f"union {{ int8_t bytes[{values.size}]; int32_t word; }}"
        self.add(f"static const {kind} {name} = {braces(braces(*values.flat))};", values.size)
        return f"{name}.bytes"

    def structure(self, kind: str, name: str, size: int, **fields: object) -> str:
        """Define one, and return its address."""
        self.add(f"static const {kind} {name} = {braces(**fields)};", size)
        return f"&{name}"

    @contextmanager
    def only(self, *, with_dsp: bool) -> Iterator[None]:
        """What is added meanwhile is only for cores with DSP instructions, or for the rest."""
        self.lines.append(f"#if{'' if with_dsp else 'n'}def EDGEDIAG_DSP")
        self._with_dsp = with_dsp
        yield
        self._with_dsp = None
        self.lines.append("#endif")
