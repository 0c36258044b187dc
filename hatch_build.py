"""Builds the kernels and the SPI reader into the wheel. Without a compiler it installs without."""

import runpy
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

_KERNELS = Path("edgediag/inference/kernels")
_SPI = Path("edgediag/sources/spi")


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build = runpy.run_path(str(self.root / _KERNELS / "build.py"))
        spi = runpy.run_path(str(self.root / _SPI / "build.py"))
        self._scratch = tempfile.TemporaryDirectory()
        is_editable = version == "editable"
        for installed, make in (
            (_KERNELS / build["LIBRARY_NAME"], build["build_library"]),
            (_SPI / spi["PROGRAM_NAME"], spi["build_program"]),
        ):
            built = (
                self.root / installed if is_editable else Path(self._scratch.name, installed.name)
            )
            try:
                make(built)
            except (OSError, subprocess.CalledProcessError) as error:
                self.app.display_warning(f"Installing without {installed.name}: {error}")
                continue
            if not is_editable:
                build_data["force_include"][str(built)] = installed.as_posix()
                build_data["pure_python"] = False
        if not build_data.get("pure_python", True):
            # They are tied to this platform, but to no version of Python.
            platform = next(tag for tag in platform_tags() if not tag.startswith(("many", "musl")))
            machine = build["target_machine"]()
            if platform.startswith("linux_") and machine in build["VECTOR_PATHS"]:
                platform = f"linux_{machine}"  # $CC may be a cross-compiler.
            build_data["tag"] = f"py3-none-{platform}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
