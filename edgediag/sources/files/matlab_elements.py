"""Unpacking and checking the elements of a version 5 MAT file.

scipy believes the types and sizes that it finds, so a damaged file can crash the process or fill
the memory. It is given only variables that have passed here.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from edgediag.sources.files.limits import MAX_DEPTH, check_nesting, check_size

HEADER_BYTES = 128
_TAG_BYTES = 8
_PEEK_BYTES = 4096
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
# How many plain elements follow the flags: dimensions, name, and what the class adds.
_PLAIN_ELEMENTS = {_CELL: 2, _STRUCT: 4, _OBJECT: 5, _CHAR: 3, _SPARSE: 5, _FUNCTION: 2, _OPAQUE: 3}
_NUMERIC_ELEMENTS = 3
_COMPLEX = 0x800


def checked_variables(file: BinaryIO, header: bytes, path: Path) -> Iterator[bytes]:
    """Each variable as one uncompressed element. Damage raises `ValueError`."""
    order = "<" if header.endswith(b"IM") else ">"
    checker = _Checker(order, path)
    for start, size, unpacked in _extents(file, order, path):
        file.seek(start)
        element = file.read(size)
        if unpacked:
            stream = zlib.decompressobj()
            # With room for a byte too many, zlib goes on to its checksum.
            element = stream.decompress(element, unpacked + 1)
            _expect(len(element) <= unpacked)
        for kind, content in checker.elements(memoryview(element)):
            _expect(kind == _MATRIX)
            checker.matrix(content, 0)
        yield element


def _extents(file: BinaryIO, order: str, path: Path) -> list[tuple[int, int, int]]:
    """Where each variable lies, and its unpacked size if it is compressed."""
    extents: list[tuple[int, int, int]] = []
    start, end, total = HEADER_BYTES, path.stat().st_size, 0
    while start + _TAG_BYTES <= end:
        file.seek(start)
        kind, size = struct.unpack(f"{order}II", file.read(_TAG_BYTES))
        _expect(kind in (_MATRIX, _COMPRESSED) and start + _TAG_BYTES + size <= end)
        if kind == _COMPRESSED:
            tag = zlib.decompressobj().decompress(file.read(min(size, _PEEK_BYTES)), _TAG_BYTES)
            unpacked = _TAG_BYTES + struct.unpack(f"{order}II", tag)[1]
            extents.append((start + _TAG_BYTES, size, unpacked))
        else:
            extents.append((start, _TAG_BYTES + size, 0))
        total += max(extents[-1][1:])
        check_size(path, total)
        check_nesting(path, len(extents), 0)
        start += _TAG_BYTES + size
    return extents


class _Checker:
    def __init__(self, order: str, path: Path) -> None:
        self._order, self._path = order, path
        self._matrices = 0

    def elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        while len(data):
            kind, size = struct.unpack_from(f"{self._order}II", data)
            start = _TAG_BYTES
            if kind >> 16:  # Up to four bytes of data share the tag.
                kind, size, start = kind & 0xFFFF, kind >> 16, 4
                _expect(size <= 4 and kind != _MATRIX)
            _expect(start + size <= len(data))
            yield kind, data[start : start + size]
            data = data[-(-(start + size) // _TAG_BYTES) * _TAG_BYTES :]

    def matrix(self, data: memoryview, depth: int) -> None:
        self._matrices += 1
        check_nesting(self._path, self._matrices, depth)
        if not len(data):
            return
        elements = self.elements(data)
        _, flags = next(elements)
        bits, _ = struct.unpack(f"{self._order}II", flags)
        kind = bits & 0xFF
        count = _PLAIN_ELEMENTS.get(kind, _NUMERIC_ELEMENTS)
        count += bool(bits & _COMPLEX) and (kind == _SPARSE or kind not in _PLAIN_ELEMENTS)
        plain = [each for _, each in zip(range(count), elements, strict=False)]
        _expect(len(plain) == count and all(each in _DATA_TYPES for each, _ in plain))
        children = self._children(kind, [content for _, content in plain])
        for child, content in elements:
            _expect(child == _MATRIX)
            self.matrix(content, depth + 1)
            children -= 1
        _expect(children == 0)

    def _children(self, kind: int, plain: list[memoryview]) -> int:
        """How many matrices scipy will expect inside this one."""
        if kind in (_FUNCTION, _OPAQUE):
            return 1
        _expect(8 <= len(plain[0]) <= 4 * MAX_DEPTH)
        size: int = math.prod(struct.unpack(f"{self._order}{len(plain[0]) // 4}I", plain[0]))
        if kind == _CHAR and not len(plain[-1]):  # scipy makes up a space for each character.
            check_nesting(self._path, self._matrices + size, 0)
        if kind not in (_CELL, _STRUCT, _OBJECT):
            return 0
        check_nesting(self._path, self._matrices + size, 0)
        if kind == _CELL:
            return size
        name_bytes: int = struct.unpack(f"{self._order}I", plain[-2])[0]
        fields = len(plain[-1]) // max(name_bytes, 1)
        check_nesting(self._path, self._matrices + fields, 0)
        if not fields:
            self._matrices += size
        return size * fields


def _expect(holds: bool) -> None:
    if not holds:
        raise ValueError("a variable is not what its header says")
