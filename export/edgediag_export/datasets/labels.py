"""Class names, however they were typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from edgediag.errors import UsageError
from edgediag.inference.classes import named_healthy

# The rest of the product knows these by name, so `Inner Race` must become `inner_race`.
_STANDARD = frozenset({"healthy", "inner_race", "outer_race", "ball", "cage"})


def name_key(name: str) -> str:
    """What is left of a name without its letter case and its way of joining words."""
    joined = re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())
    # `1_10` and `11_0` stay apart, and so do `-1` and `1`.
    return re.sub(r"(?<=[^\W\d])_(?=\w)|(?<=\d)_(?=[^\W\d])", "", joined)


def one_spelling(names: Iterable[str]) -> dict[str, str]:
    """Map each spelling to the standard one, or else to the commonest of the same name."""
    counts = Counter(names)
    chosen = {name_key(name): name for name in _STANDARD}
    for name, _ in counts.most_common():
        chosen.setdefault(name_key(name), " ".join(name.split()))
    return {name: chosen[name_key(name)] for name in counts}


def healthy_classes(labels: Sequence[str], told: Sequence[str] | None) -> tuple[str, ...]:
    """The labels that the user called healthy, or else those with such a name.

    Each of `told` may be a list with commas, and `none` means that no class is.
    """
    if told is None:
        return named_healthy(labels)
    keys = {name_key(label) for label in labels}
    names = [
        part for each in told for part in ([each] if name_key(each) in keys else each.split(","))
    ]
    wanted = set(map(name_key, names))
    if wanted != {"none"} and (strays := [each for each in names if name_key(each) not in keys]):
        raise UsageError(
            f"There is no class {strays[0]!r}. Choose from {', '.join(labels)}, or none.",
            setting="healthy",
        )
    return tuple(each for each in labels if name_key(each) in wanted)
