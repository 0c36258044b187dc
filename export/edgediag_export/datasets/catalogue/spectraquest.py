"""The SpectraQuest MFS rig of the Harbin Institute of Technology."""

from pathlib import Path

from edgediag.sources.files import read
from edgediag_export.datasets.catalogue.dataset import Dataset
from edgediag_export.datasets.catalogue.folder import Folder, Part

_REPOSITORY = "hitwzc/Bearing-datasets"
_ADDRESS = (
    f"https://raw.githubusercontent.com/{_REPOSITORY}/12e46cd1b4a40f396c2bd6e245be5bafe18b1989/"
    "SpectraQuest%20MFS%20dataset/"
)
_BEARINGS = {
    "healthy": ("Normal",),
    "inner_race": ("IR2", "IR5", "IR8"),
    "outer_race": ("OR2", "OR5", "OR8"),
}


def _add(part: Part, path: Path, folder: Folder) -> None:
    recording = read(path, "0")
    folder.keep(part, path, recording, recording.channels[0])


SPECTRAQUEST = Dataset(
    name="spectraquest",
    summary="Race faults of three sizes at three speeds, 51.2 kHz",
    credit="Wang, Huang, Chen, Jiang and Peng 2022, doi:10.1088/1361-6501/ac7941",
    terms="The authors offer it to anyone for classifying bearing faults. Cite the paper.",
    origin=f"https://github.com/{_REPOSITORY}",
    parts=tuple(
        Part(f"{bearing}_{rpm}.mat", label, f"sq-{bearing}", 51200, rpm)
        for label, bearings in _BEARINGS.items()
        for bearing in bearings
        for rpm in (600, 900, 1200)
    ),
    add=_add,
    addresses=lambda names: {name: _ADDRESS + name for name in names},
    other_rig="self-built",
)
