"""Builds of the firmware: for the host, and for AVR boards that run in simavr."""

import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from support.requirements import require, require_program

HARNESS = Path(__file__).parent / "harness"
LIBRARY = Path(__file__).parents[2] / "firmware_bridge"
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
VARIANTS = {"atmega328p": "standard", "atmega2560": "mega"}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@dataclass(frozen=True)
class Firmware:
    elf: Path
    mcu: str
    emulator: Path

    def command(self, sensor, signal, seconds, *fault):
        """The emulator's command line; harness/board.c explains the arguments."""
        signal_path = self.elf.with_suffix(".signal")
        np.asarray(signal, np.int16).tofile(signal_path)
        arguments = self.emulator, self.elf, self.mcu, sensor, signal_path, seconds, *fault
        return list(map(str, arguments))

    def uart_output(self, *arguments):
        return run(*self.command(*arguments))


@pytest.fixture(scope="session")
def compile_library(tmp_path_factory):
    """Compile the library's C as strict C99, with a compiler and further arguments."""

    def build(compiler, *arguments):
        folder, source = tmp_path_factory.mktemp("library"), LIBRARY / "src"
        strict = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"
        run(compiler, *strict, f"-I{source}", *source.glob("*.c"), *arguments, cwd=folder)
        return folder

    return build


@pytest.fixture(scope="session")
def host_encoder(compile_library):
    sanitisers = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    compiler = require_program("cc", "gcc")
    return compile_library(compiler, HARNESS / "encode.c", *sanitisers, "-o", "encode") / "encode"


@pytest.fixture(scope="session")
def firmware(tmp_path_factory):
    """Build an example against the Arduino core, with the options that the Arduino IDE uses."""
    compiler = require_program("avr-gcc", "gcc-avr")
    require(ARDUINO.is_dir(), "the Arduino core (Debian package arduino-core-avr)")
    require(Path("/usr/include/simavr").is_dir(), "simavr (Debian package libsimavr-dev)")
    emulator = tmp_path_factory.mktemp("emulator") / "board"
    sources = HARNESS / "board.c", HARNESS / "chips.c"
    run(require_program("cc", "gcc"), "-O2", *sources, "-lsimavr", "-o", emulator)
    folders = ARDUINO / "cores/arduino", ARDUINO / "libraries/SPI/src", LIBRARY / "src"
    cpp = "-std=gnu++11", "-fpermissive", "-fno-exceptions", "-fno-threadsafe-statics"

    def options(mcu):
        includes = (f"-I{path}" for path in (*folders, ARDUINO / "variants" / VARIANTS[mcu]))
        board = f"-mmcu={mcu}", "-DF_CPU=16000000L", "-DARDUINO=10819", "-DARDUINO_ARCH_AVR"
        return *board, "-Os", "-flto", "-ffunction-sections", "-fdata-sections", *includes

    @cache
    def objects(mcu):
        folder, core = tmp_path_factory.mktemp(mcu), folders[0]
        wiring = "wiring.c", "wiring_analog.c", "wiring_digital.c", "hooks.c"
        serial = "HardwareSerial.cpp", "HardwareSerial0.cpp", "Print.cpp", "abi.cpp", "main.cpp"
        in_c = *(core / name for name in wiring), *folders[2].glob("*.c")
        in_cpp = *(core / name for name in serial), folders[1] / "SPI.cpp"
        run(compiler, *options(mcu), "-std=gnu11", "-c", *in_c, cwd=folder)
        run(compiler, *options(mcu), *cpp, "-c", *in_cpp, cwd=folder)
        return sorted(folder.glob("*.o"))

    @cache
    def build(example, mcu, *definitions):
        elf = tmp_path_factory.mktemp(example) / "firmware.elf"
        sketch = "-x", "c++", LIBRARY / "examples" / example / f"{example}.ino", "-x", "none"
        checks = "-Wall", "-Wextra", "-Werror", "-Wl,--gc-sections"
        run(compiler, *options(mcu), *cpp, *checks, *definitions, *sketch, *objects(mcu), "-o", elf)
        return Firmware(elf, mcu, emulator)

    return build
