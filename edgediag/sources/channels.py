"""Choosing channels by name or index."""

from collections.abc import Sequence

from edgediag.errors import UsageError


def resolve_channels(
    spec: str | None, names: Sequence[str], count: int = 1, first: int = 0
) -> tuple[int, ...]:
    """The indices of the `count` channels that a `--channel` value names; by default the first.

    `first` is the index by which the user knows `names[0]`.
    """
    if len(names) < count:
        raise UsageError(f"The model takes {count} channels, but the signal has {len(names)}.")
    if spec is None:
        return tuple(range(count))
    indices = named_channels(spec, names, first)
    if len(indices) != count:
        raise UsageError(
            f"--channel {spec!r} names {len(indices)} of the channels, but the model takes {count}."
        )
    return indices


def named_channels(spec: str, names: Sequence[str], first: int = 0) -> tuple[int, ...]:
    """The indices of however many channels a `--channel` value names."""
    parts = [spec] if spec in names else spec.split(",")
    return tuple(_index(part.strip(), names, first) for part in parts)


def _index(part: str, names: Sequence[str], first: int) -> int:
    if part in names:
        return names.index(part)
    alike = [index for index, name in enumerate(names) if name.casefold() == part.casefold()]
    if len(alike) == 1:
        return alike[0]
    if part in map(str, range(first, first + len(names))):
        return int(part) - first
    choices = ", ".join(f"{index} ({name})" for index, name in enumerate(names, first))
    raise UsageError(f"There is no channel {part!r}. Choose from: {choices}.")
