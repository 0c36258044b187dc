"""Failures, sorted by what the caller can do. A message gives the value and the remedy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self


class EdgediagError(Exception):
    """The job failed for a reason that the user can act on.

    `setting` names what to change, as a keyword or a config key spells it, such as `rpm_range`.
    The message leaves it out, so that the command line can spell it as an option.
    """

    exit_status = 1

    def __init__(self, message: str, *, setting: str | tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.settings = (setting,) if isinstance(setting, str) else setting

    def __str__(self) -> str:
        return self.spelled(lambda name: f"`{name}`")

    def spelled(self, spell: Callable[[str], str]) -> str:
        """The message, after its settings as `spell` writes them."""
        named = ", ".join(map(spell, self.settings))
        return f"{named}: {self.message}" if named else self.message

    def reworded(self, message: str) -> Self:
        """The same kind of error, about the same settings, as when a file's name is put first."""
        return type(self)(message, setting=self.settings)


class UsageError(EdgediagError, ValueError):
    """The call was wrong: an option is missing, out of range or at odds with another."""

    exit_status = 2


class DataError(EdgediagError, ValueError):
    """A recording or manifest cannot be used."""


class ModelError(EdgediagError, ValueError):
    """A model file or checkpoint cannot be used, or cannot be made."""


class SourceError(EdgediagError, OSError):
    """A device cannot be opened or read."""


class WorkerError(EdgediagError):
    """A process that did part of the work has died, perhaps through no fault of that part."""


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
