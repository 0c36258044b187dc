"""Coverage-guided fuzzing of the table reader: a recording, a `DataError` or a request for `axes`.

pip install atheris && python benchmarks/fuzz_table.py -max_total_time=120
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["edgediag.sources.files"]):
    from edgediag.errors import DataError, UsageError
    from edgediag.signal.frames import Gap
    from edgediag.sources.files import open_recording

# Random bytes seldom make a table, so most inputs are edits of one of these.
TABLES = [
    header + b"".join(row % (n, n * 7 % 5) for n in range(12))
    for header, row in [
        (b"time [ms],ax [g]\n", b"%d,0.%d\n"),
        (b"Sample rate: 100 Hz\nt;x\ns;mg\n", b"0,%02d;-1,%d\r\n"),
        (b"", b'2024-01-31T10:00:%02d.5Z\t"%de-3"\tok\n'),
        (b"", b"9 39 39 %d000 %d.5\n"),
        (b"# x\n", b"%d,%d\n"),
    ]
]


def edited(data: bytes) -> bytes:
    if not data or data[0] >= 240:
        return data[1:]
    table = TABLES[data[0] % len(TABLES)]
    for edit in data[1:].split(b"\xff")[:8]:
        if len(edit) >= 2:
            at = edit[0] * len(table) // 255
            old = table[at : at + edit[1] % 8]
            everywhere = old and edit[1] >= 192 and len(table) < 2000
            table = (
                table.replace(old, edit[2:])
                if everywhere
                else table[:at] + edit[2:] + table[at + len(old) :]
            )
    return table


def check(data: bytes, path: Path) -> None:
    path.write_bytes(edited(data))
    try:
        with open_recording(path) as reader:
            for block in reader.blocks:
                if not isinstance(block, Gap) and block.shape[1:] != (len(reader.channels),):
                    raise AssertionError("A block does not match the channels.")
    except UsageError as error:
        if "axes" not in error.settings:
            raise
    except DataError as error:
        if str(path) not in str(error):
            raise AssertionError("The message does not name the file.") from error


if __name__ == "__main__":
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup([*sys.argv, "-max_len=200"], lambda data: check(data, Path(folder, "a.csv")))
        atheris.Fuzz()
