"""Class names, however they were typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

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
