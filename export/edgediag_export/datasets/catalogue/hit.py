"""Harbin Institute of Technology: the inter-shaft bearing of an aero-engine."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgediag.errors import DataError
from edgediag.sources.files.limits import reading
from edgediag_export.datasets.catalogue.dataset import Dataset
from edgediag_export.datasets.catalogue.folder import Folder, Part

_ADDRESS = "https://drive.usercontent.google.com/download?id={}&export=download&confirm=t"
# Nothing says that the two healthy files are of different bearings, so they count as one.
_FILES = {
    "data1.npy": ("healthy", "healthy", "1yRVSYhwcbOBtDmrbS6YUBBj4tQV0SwdU"),
    "data2.npy": ("healthy", "healthy", "1RtRVXidVqFivwSnAfApY29XRFwaZVl_A"),
    "data3.npy": ("inner_race", "inner-0.5x0.5", "1AilZKGz-Ia9d9JJL6ie-LG4bQJF0T_Wc"),
    "data4.npy": ("inner_race", "inner-0.5x1.0", "18B_3N7qVFgjENJgT0LrSsd8zs4fFWszU"),
    "data5.npy": ("outer_race", "outer-0.5x0.5", "1Qzk7o93iY-FPd7qp08yvi_EZPrq8kxxM"),
}
_RECORD_SHAPE = (8, 20480)
_CASING_ROWS, _SPEED_ROW = slice(2, 6), 6
_CHANNELS = ("casing_1", "casing_2", "casing_3", "casing_4")
# The LMAFCNN paper uses two measuring points, and does not say which.
_USED = "casing_1,casing_2"


def _add(part: Part, path: Path, folder: Folder) -> None:
    """One file a record, so that no window spans two."""
    with reading(path, "a NumPy array"):
        records = np.lib.format.open_memmap(path, mode="r")
    if records.shape[1:] != _RECORD_SHAPE or not len(records) or records.dtype.kind not in "fiu":
        raise DataError(
            f"{path} holds {records.dtype} of shape {records.shape}, where the authors' "
            f"{part.name} has records of 8 by 20480 numbers. Get the original file."
        )
    for number, record in enumerate(records):
        first, second = map(float, record[_SPEED_ROW, :2])
        folder.write(
            replace(part, rpm=first),
            number,
            record[_CASING_ROWS].T.astype(np.float32),
            _CHANNELS,
            used=_USED,
            note=f"Rotors at {first:g} and {second:g} rpm",
        )


HIT = Dataset(
    name="hit",
    summary="An aero-engine's inter-shaft bearing, two channels, 25 kHz",
    credit="Hou et al. 2023, Harbin Institute of Technology, doi:10.37965/jdmd.2023.314",
    terms="No licence is stated. Cite the paper, and do not pass the files on.",
    origin="https://drive.usercontent.google.com/",
    parts=tuple(
        Part(name, label, f"hit-{bearing}", 25000) for name, (label, bearing, _) in _FILES.items()
    ),
    add=_add,
    addresses=lambda names: {name: _ADDRESS.format(_FILES[name][2]) for name in names},
)
