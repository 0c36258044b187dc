"""What is known of a public dataset before any of its files is at hand."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edgediag.errors import DataError, UsageError
from edgediag.sources.files import Recording, read
from edgediag_export.datasets.catalogue.checksums import official
from edgediag_export.datasets.catalogue.folder import Folder, Part

# The two sets on GitHub have no recorded sizes. A file of theirs holds 262,144 doubles.
_ESTIMATED_BYTES = 8 * 262_144


@dataclass(frozen=True)
class Dataset:
    """`add` puts the recordings of one part's file into the dataset's folder."""

    name: str
    summary: str
    credit: str
    terms: str
    origin: str
    parts: tuple[Part, ...]
    add: Callable[[Part, Path, Folder], None]
    addresses: Callable[[Sequence[str]], Mapping[str, str]]
    """From the names of downloads to their addresses."""
    archives: tuple[str, ...] = ()
    """The downloads, where the parts are not published one by one."""
    other_rig: str = ""
    """A word in the name of a folder whose files are named like the parts, and are not them."""

    @property
    def downloads(self) -> tuple[str, ...]:
        """The names of the official files."""
        return self.archives or tuple(part.name for part in self.parts)

    @property
    def download_bytes(self) -> int:
        """The size of all the downloads."""
        return sum(official(name).size or _ESTIMATED_BYTES for name in self.downloads)

    @property
    def size_is_exact(self) -> bool:
        """False where `download_bytes` is an estimate."""
        return all(official(name).size for name in self.downloads)

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes, in the manifest's order."""
        return tuple(dict.fromkeys(part.label for part in self.parts))


def read_signal(path: Path, channel: str) -> Recording:
    """A file that the authors say has this channel."""
    with suppress(UsageError):
        recording = read(path, channel)
        if channel in recording.channels:
            return recording
    raise DataError(f"{path} has no signal {channel}. Get the original file.")
