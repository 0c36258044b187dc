"""Drawing training windows: every class equally often, at any offset, with noise mixed in."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgediag.arrays import Float32Array
from edgediag_export.datasets.noise import add_noise
from edgediag_export.datasets.splits import Stretch
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.training.recipe import Recipe

_SPLICED_SHARE = 0.5


class WindowSampler:
    """Random windows from within stretches of signal, taking the classes in turn."""

    def __init__(self, stretches: Sequence[Stretch], window: int, rng: np.random.Generator) -> None:
        self._window = window
        self._rng = rng
        self._labels = sorted({stretch.label for stretch in stretches})
        self._signals = {
            label: [stretch.samples for stretch in stretches if stretch.label == label]
            for label in self._labels
        }
        self._ends = {
            label: np.cumsum(
                [each.weight * each.samples.shape[-1] for each in stretches if each.label == label]
            )
            for label in self._labels
        }
        self._due: list[int] = []

    def draw(self, count: int, *, varied: bool = False) -> LabelledWindows:
        """The next `count` clean windows.

        A short stretch has few offsets, and would be learned by heart. With `varied` its window is
        shifted in a circle, and half of the time starts as another of its class does.
        """
        while len(self._due) < count:
            self._due += self._rng.permutation(self._labels).tolist()
        labels, self._due = self._due[:count], self._due[count:]
        windows = []
        for label in labels:
            window, is_short = self._one(label)
            if varied and is_short:
                window = self._shifted(window)
                if self._rng.random() < _SPLICED_SHARE:
                    cut = self._rng.integers(self._window)
                    window[:, :cut] = self._shifted(self._one(label)[0])[:, :cut]
            windows.append(window)
        return LabelledWindows(np.stack(windows), np.array(labels, np.int64))

    def _one(self, label: int) -> tuple[Float32Array, bool]:
        ends = self._ends[label]
        signal = self._signals[label][ends.searchsorted(self._rng.integers(ends[-1]), "right")]
        offsets = signal.shape[-1] - self._window + 1
        start = self._rng.integers(offsets)
        return signal[:, start : start + self._window], offsets <= self._window

    def _shifted(self, window: Float32Array) -> Float32Array:
        centred = window - window.mean(-1, keepdims=True)
        shifted: Float32Array = np.roll(centred, self._rng.integers(self._window), -1)
        return shifted


def augmented(
    windows: LabelledWindows, recipe: Recipe, rng: np.random.Generator
) -> LabelledWindows:
    """The windows with the recipe's noise, and half of them as if the sensor were turned over."""
    count = len(windows)
    noisiest, cleanest = recipe.snr_range_db
    snr_db = noisiest + (cleanest - noisiest) * rng.random(count) ** 3
    snr_db[rng.random(count) < recipe.clean_share] = np.inf
    signs = rng.choice(np.array([-1, 1], np.float32), (count, 1, 1))
    return LabelledWindows(add_noise(windows.samples * signs, snr_db, rng), windows.labels)


def training_batches(
    stretches: Sequence[Stretch], window: int, recipe: Recipe, rng: np.random.Generator
) -> Iterator[LabelledWindows]:
    """Augmented batches without end."""
    sampler = WindowSampler(stretches, window, rng)
    while True:
        yield augmented(sampler.draw(recipe.windows_per_batch(window), varied=True), recipe, rng)


def shuffled_batches(
    windows: LabelledWindows, size: int, rng: np.random.Generator
) -> Iterator[LabelledWindows]:
    """Passes over fixed windows without end, each in a new order and in full batches only."""
    while True:
        order = rng.permutation(len(windows))
        for rows in order[: len(order) // size * size].reshape(-1, size):
            yield LabelledWindows(windows.samples[rows], windows.labels[rows])
