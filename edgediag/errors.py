"""Failures, sorted by what the caller can do. A message gives the value and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class EdgediagError(Exception):
    """The job failed for a reason that the user can act on."""

    exit_status = 1


class UsageError(EdgediagError, ValueError):
    """The call was wrong: an option is missing, out of range or at odds with another."""

    exit_status = 2


class DataError(EdgediagError, ValueError):
    """A recording or manifest cannot be used."""


class ModelError(EdgediagError, ValueError):
    """A model file or checkpoint cannot be used, or cannot be made."""


class SourceError(EdgediagError, OSError):
    """A device cannot be opened or read."""


class MissingDependencyError(EdgediagError, ImportError):
    """Something optional is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingDependencyError(
            f"This needs {error.name}, which is not installed. "
            f'In the edgediag folder, run: pip install ".[{extra}]"'
        ) from error
