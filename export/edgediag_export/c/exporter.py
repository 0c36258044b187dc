"""Export as C: written to a folder only once its build on this machine has passed the gate."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from edgediag.atomic import check_folder, replacing_files
from edgediag.errors import ModelError, UsageError
from edgediag_export.c import self_test
from edgediag_export.c.host import HostBuild, compiler, record_type
from edgediag_export.c.library import HEADER, make_library
from edgediag_export.c.network import read_network
from edgediag_export.onnx.agreement import Agreement, Gate, describe_failure
from edgediag_export.onnx.candidate import Candidate
from edgediag_export.onnx.observation import observe

# Fine input doubles the first layer, which a network this small can afford from the start.
_SMALL_MACS = 2_000_000
_MOST_PARAMETERS = 4_000_000


@dataclass(frozen=True)
class ExportedC:
    """What was written, and how it did at the gate."""

    agreements: tuple[Agreement, ...]
    ram_bytes: int
    flash_bytes: int


def check_destination(folder: Path, *, force: bool) -> None:
    """Refuse to write over another library. Files that are no part of ours are left alone."""
    check_folder(folder)
    if any(folder.glob("library.*")) and not (force or (folder / HEADER).exists()):
        raise UsageError(
            f"{folder} holds another library. Give a new folder, or force its description to be "
            "replaced.",
            setting="force",
        )


@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def export_c(
    candidate: Candidate,
    folder: Path,
    *,
    most_ram: int | None = None,
    most_flash: int | None = None,
    report: Callable[[str], None] = lambda _: None,
) -> ExportedC:
    """Write `candidate` into `folder`, or raise and leave that as it was."""
    if not shutil.which(compiler()[0]):
        raise UsageError(
            f"The C is checked before it is written, and there is no compiler {compiler()[0]!r} "
            "to build it with. Install gcc or clang, or name one in CC."
        )
    card = candidate.card
    if card.parameters > _MOST_PARAMETERS:
        raise ModelError(
            f"The network has {card.parameters:,} parameters, and the C target takes up to "
            f"{_MOST_PARAMETERS:,}. Choose a smaller one."
        )
    network, stored = read_network(candidate), self_test.StoredWindows(candidate)
    layers = [layer for block in network.blocks for layer in block.convolutions]
    observed = observe(candidate.plain, layers, candidate.calibration_with_noise(), network.layouts)
    gate, classes = Gate(candidate), len(card.labels)
    unanswered = stored.source(np.zeros(len(stored.windows()), record_type(classes)))
    for fine_input in (True,) if card.macs < _SMALL_MACS else (False, True):
        library = make_library(card, network, observed, fine_input=fine_input, most_ram=most_ram)
        flash_bytes = library.flash_bytes + unanswered.flash_bytes
        _check_fit("ram", "RAM", library.ram_bytes, most_ram)
        _check_fit("flash", "flash", flash_bytes, most_flash)
        with TemporaryDirectory() as scratch:
            _write(Path(scratch), library.files | {self_test.FILE_NAME: unanswered.text()})
            build = HostBuild(Path(scratch), Path(scratch, "model"), classes)
            agreements = gate.check([build.probabilities])
            answered = stored.source(build.records(stored.windows()))
        if all(each.passes for each in agreements):
            with replacing_files(folder) as written:
                _write(written, library.files | {self_test.FILE_NAME: answered.text()})
            return ExportedC(agreements, library.ram_bytes, flash_bytes)
        if not fine_input:
            report(f"With samples of 8 bits: {describe_failure(agreements)}. Trying 12.")
    raise ModelError(
        f"In integers the network differs from {candidate.original_name}: "
        f"{describe_failure(agreements)}. Train it for longer or on more data. Nothing was written."
    )


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_text(text)


def _check_fit(setting: str, name: str, needed: int, most: int | None) -> None:
    if most is not None and needed > most:
        raise ModelError(
            f"The model needs {needed:,} bytes of {name}, and there are {most:,}. Choose a smaller "
            "network or a shorter window. Nothing was written.",
            setting=setting,
        )
