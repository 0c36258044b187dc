"""What a model's classes mean: a sound machine, a fault, or neither."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

UNKNOWN = "unknown"
"""What the runtime says when it cannot name a class. No class may have this name."""
HEALTHY = "healthy"
_HEALTHY_NAMES = frozenset({HEALTHY, "normal", "ok", "good", "baseline"})


def named_healthy(labels: Iterable[str]) -> tuple[str, ...]:
    """Those that have one of the names that datasets give a sound machine."""
    return tuple(each for each in labels if each.casefold() in _HEALTHY_NAMES)


@dataclass(frozen=True, slots=True)
class Classes:
    """Tells labels apart, be they a model's or the built-in diagnosis's."""

    healthy: frozenset[str] = frozenset()
    neutral: frozenset[str] = frozenset()
    """All the classes of a model that has no healthy one. Nothing says that they are faults."""

    @classmethod
    def of(cls, labels: Sequence[str], healthy: Sequence[str] | None = None) -> Self:
        """A model's. Where `healthy` is not stated, the names decide."""
        healthy = named_healthy(labels) if healthy is None else healthy
        return cls(frozenset(healthy), frozenset(() if healthy else labels))

    def is_healthy(self, label: str) -> bool:
        """Whether a label stands for a sound machine."""
        return label == HEALTHY or label in self.healthy

    def is_fault(self, label: str) -> bool:
        """Whether a label names damage."""
        return not (label == UNKNOWN or self.is_healthy(label) or label in self.neutral)

    def concern(self, label: str) -> int:
        """Sorts a fault above `unknown`, and that above the rest."""
        return 2 if self.is_fault(label) else int(label == UNKNOWN)


BUILT_IN = Classes()
"""Without a model."""
