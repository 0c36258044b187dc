"""How much a file may hold, and what is said when it holds more or is damaged."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgediag.errors import DataError, EdgediagError

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_CHANNELS = 1024
MAX_VARIABLES = 100_000
"""Fields and cells count too."""
MAX_DEPTH = 32


def check_size(path: Path, size: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    """Refuse more than `limit` bytes of data, before any of it is read."""
    if size > limit:
        raise DataError(
            f"{path} holds {size / 1e6:,.0f} MB or more, and the limit for its format is "
            f"{limit / 1e6:,.0f} MB. Save a part of it, or save it as WAV."
        )


def check_channels(path: Path, count: int) -> None:
    """Refuse more channels than any instrument has."""
    if count > MAX_CHANNELS:
        raise DataError(f"{path} has more than {MAX_CHANNELS:,} channels. Save fewer.")


def check_nesting(path: Path, variables: int, depth: int) -> None:
    """Refuse a tree of variables that could take for ever to walk."""
    if variables > MAX_VARIABLES or depth > MAX_DEPTH:
        raise DataError(
            f"{path} has more than {MAX_VARIABLES:,} variables, fields and cells, or nests them "
            f"more than {MAX_DEPTH} deep. Save the signal alone."
        )


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's failure into a message. Damage makes them raise errors of every type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except EdgediagError:
        raise
    except MemoryError as error:
        raise DataError(f"{path} is damaged, or too large for this machine's memory.") from error
    except Exception as error:
        detail = " ".join(str(error).split())[:100].rstrip(".") or type(error).__name__
        raise DataError(
            f"{path} is not {kind}, or is damaged or cut short ({detail}). Save or copy it again."
        ) from error
