"""UESTC: the first of the five files into which each run was cut."""

from pathlib import Path

from edgediag_export.datasets.catalogue.dataset import Dataset, read_signal
from edgediag_export.datasets.catalogue.folder import Folder, Part

_REPOSITORY = "ChangLiu2024/UESTC-Bearing-Dataset"
_ADDRESS = (
    f"https://raw.githubusercontent.com/{_REPOSITORY}/782c6ddddcd63e0ef97019dbfeec9887e36bca1e/Data"
)
_LABELS = {"N": "healthy", "I": "inner_race", "O": "outer_race", "B": "ball"}
_CHANNEL = "Data"


def _add(part: Part, path: Path, folder: Folder) -> None:
    folder.keep(part, path, read_signal(path, _CHANNEL), _CHANNEL)


UESTC = Dataset(
    name="uestc",
    summary="Three faults at four speeds, 20 kHz",
    credit="Liu et al., UESTC Bearing Dataset, doi:10.1109/JSEN.2025.3635217",
    terms="The authors offer it for research on bearing faults. Publications must cite the paper.",
    origin=f"https://github.com/{_REPOSITORY}",
    parts=tuple(
        Part(f"{code}_{rpm}_1.mat", label, f"uestc-{code}", 20000, rpm, "V")
        for code, label in _LABELS.items()
        for rpm in (800, 1000, 1200, 1400)
    ),
    add=_add,
    addresses=lambda names: {
        name: f"{_ADDRESS}/{name.removesuffix('_1.mat')}/{name}" for name in names
    },
)
