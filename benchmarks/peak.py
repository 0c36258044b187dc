"""The multiply-accumulate peak of one core, with the instructions of a kernel path."""

import subprocess
import tempfile
from pathlib import Path

from edgediag.inference.kernels.build import FOLDER, VECTOR_PATHS

_SOURCES = {
    "avx2": "path_avx2.c",
    "avx512-vnni": "path_avx512.c",
    "neon": "path_neon.c",
    "neon-dot": "path_neon_dot.c",
}


def peak_gmacs(path: str) -> dict[str, float]:
    """GMAC/s in FP32 and INT8 when nothing is loaded or stored: no network can run faster."""
    source = _SOURCES[path]
    (flags,) = (paths[source] for paths in VECTOR_PATHS.values() if source in paths)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "peak")
        command = ["cc", "-O2", *flags, f"-I{FOLDER}", f'-DPATH_SOURCE="{source}"']
        subprocess.check_call([*command, Path(__file__).with_suffix(".c"), "-lm", "-o", program])
        rates = map(float, subprocess.check_output([program]).split())
    return dict(zip(("FP32", "INT8"), rates, strict=True))
