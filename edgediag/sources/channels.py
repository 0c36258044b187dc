"""Choosing channels by name or index."""

from collections.abc import Sequence

from edgediag.errors import UsageError


def resolve_channels(spec: str | None, names: Sequence[str], count: int = 1) -> tuple[int, ...]:
    """The indices of the `count` channels that a `--channel` value names; by default the first."""
    if len(names) < count:
        raise UsageError(f"The model takes {count} channels, but the signal has {len(names)}.")
    if spec is None:
        return tuple(range(count))
    parts = [spec] if spec in names else spec.split(",")
    indices = tuple(_index(part.strip(), names) for part in parts)
    if len(indices) != count:
        raise UsageError(
            f"--channel {spec!r} names {len(indices)} of the channels, but the model takes {count}."
        )
    return indices


def _index(part: str, names: Sequence[str]) -> int:
    if part in names:
        return names.index(part)
    alike = [index for index, name in enumerate(names) if name.casefold() == part.casefold()]
    if len(alike) == 1:
        return alike[0]
    if part in map(str, range(len(names))):
        return int(part)
    choices = ", ".join(f"{index} ({name})" for index, name in enumerate(names))
    raise UsageError(f"There is no channel {part!r}. Choose from: {choices}.")
