"""The variables of an HDF5 file, as a version 7.3 MAT file is. Arrays stay on disk until sliced."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from edgediag.errors import needs_extra
from edgediag.sources.files.clocks import signals_of
from edgediag.sources.files.limits import MAX_UNPACKED_BYTES, check_nesting, check_size, reading
from edgediag.sources.files.reader import Reader
from edgediag.sources.files.traces import readers_of
from edgediag.sources.files.variables import MAX_COLUMNS, Place, Variable, find_traces

_KIND = "an HDF5 or MATLAB 7.3 file"
_LONGEST_TEXT = 1 << 16
_NUMBERS = ("double", "single", "int", "uint")


@contextmanager
def hdf5_variables(path: Path) -> Iterator[list[Variable]]:
    """Every number, array and text, inside structs and cells too."""
    with needs_extra("analysis"):
        import h5py

    with reading(path, _KIND):
        file = h5py.File(path, "r", locking=False)
    with file:
        with reading(path, _KIND):
            variables = list(_Walk(h5py, file, path).leaves((), file, 0))
        yield variables


@contextmanager
def open_hdf5(path: Path) -> Iterator[list[Reader]]:
    """Open a plain HDF5 file."""
    with hdf5_variables(path) as variables:
        with reading(path, _KIND):
            signals = signals_of(find_traces(variables, path))
        yield readers_of(signals, path, _KIND)


def _attributes(place: Place, attributes: Any, of_group: bool) -> Iterator[Variable]:
    """As variables in a group, or beside a dataset and named after it."""
    for name, value in attributes.items():
        array = np.asarray(value)
        own = (*place, name) if of_group else (*place[:-1], f"{place[-1]}_{name}")
        if array.dtype.kind in "SUO" and array.size <= MAX_COLUMNS:
            texts = [e.decode(errors="replace") if isinstance(e, bytes) else e for e in array.flat]
            # Only a matrix has a name for each column, so no other can take them for its own.
            yield (*place[:-1], name) if len(texts) > 1 else own, list(map(str, texts))
        elif array.size == 1:
            yield own, array


class _Walk:
    def __init__(self, h5py: Any, file: Any, path: Path) -> None:
        self._h5py, self._file, self._path = h5py, file, path
        self._nodes = self._bytes = 0
        # What is stored uncompressed is read in blocks, and needs no limit.
        self._limit = max(MAX_UNPACKED_BYTES, 2 * path.stat().st_size)

    def leaves(self, place: Place, node: Any, depth: int) -> Iterator[Variable]:
        self._nodes += 1
        check_nesting(self._path, self._nodes, depth)
        if "MATLAB_class" not in node.attrs:
            yield from _attributes(place, node.attrs, isinstance(node, self._h5py.Group))
        if isinstance(node, self._h5py.Group):
            for name in node:
                # Other kinds of link can lead out of the file.
                inside = isinstance(node.get(name, getlink=True), self._h5py.HardLink)
                if inside and not name.startswith("#") and "MATLAB_sparse" not in node.attrs:
                    yield from self.leaves((*place, name), node[name], depth + 1)
        elif isinstance(node, self._h5py.Dataset) and not (node.external or node.is_virtual):
            yield from self._dataset(place, node, depth)

    def _dataset(self, place: Place, node: Any, depth: int) -> Iterator[Variable]:
        kind = np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
        self._bytes += node.nbytes
        check_size(self._path, self._bytes, self._limit)
        if node.attrs.get("MATLAB_empty"):
            if kind == "char":
                yield place, []
        elif self._h5py.check_ref_dtype(node.dtype):
            check_nesting(self._path, self._nodes + node.size, depth)
            yield from self._referred(place, node[()].ravel(), kind == "cell", depth)
        elif kind == "char" and node.size <= _LONGEST_TEXT:
            rows = np.atleast_2d(node[()].T).astype("<u2")
            yield place, [row.tobytes().decode("utf-16-le", "replace") for row in rows]
        elif not kind and node.dtype.names:
            yield from (((*place, name), node[name]) for name in node.dtype.names)
        elif not kind or kind.startswith(_NUMBERS):
            yield place, node

    def _referred(
        self, place: Place, references: Any, is_cell: bool, depth: int
    ) -> Iterator[Variable]:
        """A cell's contents, or one field over all the elements of an array of structs."""
        at = len(place) - (1 if is_cell or len(place) < 2 else 2)
        found: list[Variable] = []
        for number, reference in enumerate(references, 1):
            name = f"{place[at]}({number})" if len(references) > 1 else place[at]
            own = (*place[:at], name, *place[at + 1 :])
            found += self.leaves(own, self._file[reference], depth + 1)
        if is_cell and all(isinstance(v, list) and len(p) == len(place) for p, v in found):
            yield place, ["".join(value) for _, value in found]
        else:
            yield from found
