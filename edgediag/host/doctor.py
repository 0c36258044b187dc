"""Checks of this machine: what edgediag finds here, and what to do about anything amiss."""

import platform
from collections.abc import Iterator
from typing import Literal

import onnxruntime
from msgspec import Struct

from edgediag.errors import EdgediagError
from edgediag.inference import kernels
from edgediag.inference.classifier import Classifier

Status = Literal["ok", "warning", "failed"]


class Check(Struct, frozen=True, tag="check"):
    """One finding. After a warning edgediag still works, and after a failure it does not."""

    name: str
    status: Status
    finding: str
    remedy: str | None = None


def run_checks() -> Iterator[Check]:
    """Every check, in the order that a person should read them."""
    yield Check("onnxruntime", "ok", f"{onnxruntime.__version__} on {platform.machine()}")
    yield _check_kernels()


def _check_kernels() -> Check:
    try:
        # Only loading a model shows whether the kernels give the right answers here.
        in_use = Classifier().kernels
    except EdgediagError as error:
        return Check("kernels", "failed", str(error))
    if in_use.path:
        return Check("kernels", "ok", str(in_use))
    return Check("kernels", "warning", str(in_use), _remedy_for_no_kernels())


def _remedy_for_no_kernels() -> str:
    try:
        has_vector_path = len(kernels.usable_paths()) > 1
    except OSError:
        return (
            "For full speed, install a C compiler (apt install build-essential), then in the "
            "edgediag folder run: pip install --force-reinstall --no-deps ."
        )
    if not has_vector_path:
        return "For full speed, use a 64-bit system on an Arm processor, or an x86 one with AVX2."
    if kernels.choose_kernels().path is None:
        return f"For full speed, unset {kernels.VARIABLE}."
    return "Install edgediag again. If this stays, report it as a bug, naming your processor."
