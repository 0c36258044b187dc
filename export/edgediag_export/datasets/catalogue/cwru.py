"""Case Western Reserve University: the drive-end faults at 12 kHz, and the healthy records."""

from dataclasses import replace
from pathlib import Path

from edgediag.errors import DataError
from edgediag.sources.files import open_readers, read
from edgediag.sources.files.limits import reading
from edgediag_export.datasets.catalogue.dataset import Dataset
from edgediag_export.datasets.catalogue.folder import Folder, Part

_ADDRESS = "https://engineering.case.edu/sites/default/files/"
_RPM_BY_LOAD = (1797, 1772, 1750, 1730)
# Records at loads of 0 to 3 hp. An outer-race bearing was run with its fault in up to three places.
_SERIES = (
    ("healthy", "Normal", (97, 98, 99, 100)),
    ("inner_race", "IR007", (105, 106, 107, 108)),
    ("inner_race", "IR014", (169, 170, 171, 172)),
    ("inner_race", "IR021", (209, 210, 211, 212)),
    ("inner_race", "IR028", (3001, 3002, 3003, 3004)),
    ("ball", "B007", (118, 119, 120, 121)),
    ("ball", "B014", (185, 186, 187, 188)),
    ("ball", "B021", (222, 223, 224, 225)),
    ("ball", "B028", (3005, 3006, 3007, 3008)),
    ("outer_race", "OR007", (130, 131, 132, 133)),
    ("outer_race", "OR007", (144, 145, 146, 147)),
    ("outer_race", "OR007", (156, 158, 159, 160)),
    ("outer_race", "OR014", (197, 198, 199, 200)),
    ("outer_race", "OR021", (234, 235, 236, 237)),
    ("outer_race", "OR021", (246, 247, 248, 249)),
    ("outer_race", "OR021", (258, 259, 260, 261)),
)
_DRIVE_END = "_DE_time"


def _add(part: Part, path: Path, folder: Folder) -> None:
    channel = _drive_end(part, path)
    recording = read(path, channel)
    rpm = _measured_rpm(path, channel.removesuffix(_DRIVE_END) + "RPM")
    folder.keep(replace(part, rpm=rpm or part.rpm), path, recording, channel)


def _drive_end(part: Part, path: Path) -> str:
    """99.mat also holds record 98, and the variables of 3001.mat are numbered 56."""
    with open_readers(path) as readers:
        names = [name for each in readers for name in each.channels if name.endswith(_DRIVE_END)]
    own = f"X{part.stem:0>3}{_DRIVE_END}"
    if own not in names and len(names) != 1:
        raise DataError(f"{path} has no variable {own}. Get the original {part.name}.")
    return own if own in names else names[0]


def _measured_rpm(path: Path, variable: str) -> float | None:
    from scipy.io import loadmat, matlab

    with reading(path, "a MATLAB file"), path.open("rb") as file:
        if matlab.matfile_version(file)[0] > 1:  # scipy does not read version 7.3.
            return None
        value = loadmat(file, variable_names=[variable]).get(variable)
        return None if value is None else float(value.item())


CWRU = Dataset(
    name="cwru",
    summary="Seeded drive-end faults at four loads, 12 kHz",
    credit="Case Western Reserve University Bearing Data Center",
    terms="No licence is stated. Credit the source, and do not pass the files on.",
    origin=_ADDRESS,
    parts=tuple(
        Part(f"{number}.mat", label, f"cwru-{bearing}", 48000 if number <= 100 else 12000, rpm, "g")
        for label, bearing, numbers in _SERIES
        for number, rpm in zip(numbers, _RPM_BY_LOAD, strict=True)
    ),
    add=_add,
    addresses=lambda names: {name: _ADDRESS + name for name in names},
)
