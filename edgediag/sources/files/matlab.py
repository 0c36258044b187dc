"""MATLAB files up to version 7, through scipy. Version 7.3 is in `hdf5`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgediag.errors import DataError, needs_extra
from edgediag.signal.roles import Role
from edgediag.sources.files.clocks import role_of_trace, signals_of
from edgediag.sources.files.hdf5 import hdf5_variables
from edgediag.sources.files.limits import check_size, reading
from edgediag.sources.files.matlab_elements import HEADER_BYTES, checked_variables
from edgediag.sources.files.reader import Reader
from edgediag.sources.files.traces import Trace, readers_of
from edgediag.sources.files.variables import Place, Variable, find_traces

_KIND = "a MATLAB file"
_VERSION_5 = (b"\0\1IM", b"\1\0MI")
_VERSION_7_3 = (b"\0\2IM", b"\2\0MI")


@contextmanager
def open_matlab(path: Path) -> Iterator[list[Reader]]:
    """Open a MAT file of any version."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    load = hdf5_variables if header[-4:] in _VERSION_7_3 else _loaded_variables
    with load(path) as variables:
        with reading(path, _KIND):
            traces = find_traces(variables, path)
            if not traces:
                raise DataError(
                    f"{path} holds no vector of real numbers. If the signal is in a table, a "
                    "timeseries or another object, save it as a plain variable."
                )
            signals = signals_of([_with_dspace_time(each) for each in traces])
        yield readers_of(signals, path, _KIND)


def _with_dspace_time(trace: Trace) -> Trace:
    """dSPACE, which recorded the Paderborn data, keeps its unnamed seconds in `X(i).Data`."""
    *scope, name = trace.place
    in_x = name == "Data" and len(scope) == 2 and scope[1].partition("(")[0] == "X"
    if in_x and role_of_trace(trace) is Role.COUNTER:
        return replace(trace, place=(*scope, "time"), unit=trace.unit or "s")
    return trace


@contextmanager
def _loaded_variables(path: Path) -> Iterator[list[Variable]]:
    with needs_extra("analysis"):
        from scipy.io import loadmat

    check_size(path, path.stat().st_size)
    loaded: dict[str, Any] = {}
    with reading(path, _KIND), path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        if header[-4:] in _VERSION_5:
            for element in checked_variables(file, header, path):
                loaded |= loadmat(io.BytesIO(header + element))
        elif 0 in header[:4]:  # Version 4 has no header, and starts with a small number.
            loaded = loadmat(file)
        else:
            raise ValueError("it has no MAT header")
        variables = [
            each
            for name, value in loaded.items()
            if not name.startswith("__")
            for each in _leaves((name,), value)
        ]
    yield variables


def _leaves(place: Place, value: Any) -> Iterator[Variable]:
    # scipy gives objects and function handles as subclasses, and sparse matrices as neither.
    if type(value) is not np.ndarray:
        return
    if value.dtype.kind == "U":
        yield place, value.ravel().tolist()
    elif value.dtype.kind not in "OV":
        yield place, value
    elif not value.dtype.names and all(_is_text(each) for each in value.flat):
        yield place, ["".join(each.flat) for each in value.flat]
    else:
        for number, element in enumerate(value.ravel("F"), 1):
            own = (*place[:-1], f"{place[-1]}({number})") if value.size > 1 else place
            if value.dtype.names:
                for field in value.dtype.names:
                    yield from _leaves((*own, field), element[field])
            else:
                yield from _leaves(own, element)


def _is_text(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "U"
