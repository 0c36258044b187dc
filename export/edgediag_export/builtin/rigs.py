"""The public rigs, with what their nameplates say. The labels are their authors'."""

import csv
from dataclasses import dataclass
from pathlib import Path

from edgediag.diagnosis.faults import Fault
from edgediag.inference.classes import HEALTHY

CREDITS = {
    "cwru": "Case Western Reserve University Bearing Data Center",
    "spectraquest": "Wang, Huang, Chen, Jiang and Peng 2022, doi:10.1088/1361-6501/ac7941",
    "uestc": "Liu et al., doi:10.1109/JSEN.2025.3635217",
    "adi": "Analog Devices, CbM-Datasets",
    "ims_run_to_failure": "Lee, Qiu, Yu and Lin 2007, NASA Prognostics Data Repository",
    "gearbox": "Open Energy Data Initiative, submission 623",
    "cavitation": "Goncalo981/centrifugal-pump-cavitation-data on GitHub",
    "motor_by_microphone": "MRecio/Acoustic-and-Vibration-Fault-Detection-in-Rotating-Machines-"
    "Test-Results on GitHub",
    "misalignment": "CallumMacRoibin/Condition-Monitoring on GitHub",
    "belt_drive": "AxelSkrauba/vibration-analysis on GitHub",
}
LEARNED_RIGS = tuple(CREDITS)
RIGS = (*LEARNED_RIGS, "paderborn")
"""Paderborn's licence is non-commercial, so it is only ever scored."""
OTHER_FAULTS_RIGS = ("cavitation", "motor_by_microphone", "misalignment", "belt_drive")
"""They show what must not be laid on a bearing. None has a bearing or a race that is known."""
BEARING_RIGS = tuple(each for each in RIGS if each not in OTHER_FAULTS_RIGS)

# Neither rig's authors give a geometry. These orders are what their damaged bearings show.
_ORDERS = {"adi": (3.048, 4.950, 1.992, 0.381), "uestc": (3.05, 4.95, 1.99, 0.381)}
_GEOMETRIES = {"6205": (9, 7.94, 39.04), "6203": (8, 6.75, 28.55)}
_IMS_BEARING, _IMS_RPM = (16, 8.407, 71.5, 15.17), 2000
# Its authors say only that the outer race had failed by the end. The levels first move on this day.
_IMS_DAMAGED_FROM = "2004-02-16"
_IMS_STOPPED_SNAPSHOTS = 2
_BEARING_LABELS = (Fault.OUTER_RACE, Fault.INNER_RACE, Fault.BALL, Fault.BEARING)


@dataclass(frozen=True, kw_only=True)
class Record:
    """One recording."""

    rig: str
    path: Path
    label: str
    """The authors' own."""
    rpm: float
    bearing: dict[str, tuple[float, ...]]
    """The keyword of `Machine` that gives its inside, if that is known."""
    designation: str | None = None
    channel: str | None = None
    diagnosable: bool = True
    """False where Smith and Randall (2015) found no sign of the fault by any method."""

    @property
    def bearing_label(self) -> str:
        """A rotor's or a gear's fault leaves the bearing sound."""
        return self.label if self.label in _BEARING_LABELS else HEALTHY


def list_records(root: Path, rig: str) -> list[Record]:
    """`root` holds a folder for each rig."""
    if rig == "ims_run_to_failure":
        return [
            Record(
                rig=rig,
                path=path,
                label=HEALTHY if path.name < _IMS_DAMAGED_FROM else Fault.OUTER_RACE,
                rpm=_IMS_RPM,
                bearing={"geometry": _IMS_BEARING},
                channel="0",
            )
            for path in sorted((root / rig).glob("*.wav"))[:-_IMS_STOPPED_SNAPSHOTS]
        ]
    with (root / rig / "manifest.csv").open(newline="", encoding="utf-8") as file:
        return [_record(rig, root / rig, row) for row in csv.DictReader(file)]


def _record(rig: str, folder: Path, row: dict[str, str]) -> Record:
    designation = row.get("bearing") or None
    bearing: dict[str, tuple[float, ...]] = {"orders": _ORDERS[rig]} if rig in _ORDERS else {}
    return Record(
        rig=rig,
        path=folder / row["path"],
        label=row["label"],
        rpm=float(row["rpm"]),
        bearing={"geometry": _GEOMETRIES[designation]} if designation in _GEOMETRIES else bearing,
        designation=designation,
        diagnosable=not row.get("grade", "").startswith("N"),
    )
