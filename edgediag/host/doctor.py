"""Checks of this machine: what edgediag finds here, and what to do about anything amiss."""

import platform
import signal
import struct
import subprocess
import sys
from collections.abc import Iterator

from edgediag.errors import EdgediagError
from edgediag.host.check import Check
from edgediag.host.sample import SAMPLE_MODEL
from edgediag.host.sensors import (
    check_audio,
    check_iio,
    check_ports,
    check_spi,
    check_usb_serial_chips,
)
from edgediag.inference import kernels

_IMPORT = "import onnxruntime as o; print(o.__version__, *o.get_available_providers())"
_IMPORT_TIMEOUT_S = 120
_REINSTALL = 'Run: pip install --force-reinstall "onnxruntime>=1.27"'


def run_checks() -> Iterator[Check]:
    """Every check, in the order that a person should read them."""
    # Python's word, not the kernel's: 32-bit Raspberry Pi OS runs on a 64-bit kernel.
    yield check_system(8 * struct.calcsize("P"), platform.machine())
    yield (runtime := _check_onnxruntime())
    if runtime.status != "failed":
        yield _check_kernels()
    yield from check_ports()
    yield from check_usb_serial_chips()
    yield from check_audio()
    yield from check_iio()
    yield from check_spi()


def check_system(bits: int, machine: str) -> Check:
    """Whether onnxruntime is built for a system of this word size."""
    finding = f"{bits}-bit {platform.system()} on {machine}, Python {platform.python_version()}"
    if bits == 64:
        return Check("system", "ok", finding)
    remedy = "onnxruntime needs a 64-bit OS. Install one, such as Raspberry Pi OS (64-bit)."
    return Check("system", "failed", finding, remedy)


def _check_onnxruntime() -> Check:
    """Import it in a child, since a build for another processor kills the process that does."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _IMPORT],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_IMPORT_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        return Check("onnxruntime", "failed", "importing it never ends", _REINSTALL)
    except OSError as error:
        finding = f"not checked, since {sys.executable} cannot be started ({error.strerror})"
        return Check("onnxruntime", "warning", finding, "Run: python -c 'import onnxruntime'")
    if child.returncode < 0:
        cause = signal.strsignal(-child.returncode)
        return Check("onnxruntime", "failed", f"importing it crashes ({cause})", _REINSTALL)
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2]
        return Check("onnxruntime", "failed", f"it cannot be imported ({cause})", _REINSTALL)
    version, *providers = child.stdout.splitlines()[-1].split()
    return Check("onnxruntime", "ok", f"{version}, with {', '.join(providers)}")


def _check_kernels() -> Check:
    from edgediag.inference.classifier import Classifier

    try:
        # Only loading a model shows whether it, and the kernels, give the right answers here.
        in_use = Classifier(SAMPLE_MODEL).kernels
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
