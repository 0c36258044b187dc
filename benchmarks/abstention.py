"""How often a model of one rig says `unknown`: to its own rig, to other rigs and to test signals.

    python benchmarks/abstention.py RECORDINGS

RECORDINGS holds the folders cwru, spectraquest and uestc. Each is split as `edgediag train` splits
it, and the checks are those of `classify`. No network is fitted: a rig's own windows are given
their true class, and any other signal the class that suits it best. The exit status is 1 if a
target is missed.
"""

import argparse
import csv
import sys
import timeit
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edgediag.arrays import Float32Array, Float64Array
from edgediag.inference.novelty import NoveltyCheck
from edgediag.signal.quality import find_fault
from edgediag.signal.resampling import resample
from edgediag_export.datasets.noise import add_noise
from edgediag_export.datasets.recordings import LabelledRecording, load_recordings
from edgediag_export.datasets.splits import split_by_time
from edgediag_export.datasets.windows import LabelledWindows, cut, gather
from edgediag_export.training.corpus import prepare
from edgediag_export.training.familiarity import familiar_of
from edgediag_export.training.recipe import Recipe

RIGS = ("cwru", "spectraquest", "uestc")
SIGNALS = ("white noise", "sine", "square wave", "mains hum")
SOURCE_RATES_HZ = (12_000, 25_600, 48_000)
RATE_HZ = 12_000
SNRS_DB = (0, -4, -10)
MIN_REFUSED = 0.9
MAX_OWN_REFUSED = 0.02
WINDOWS = 300


def synthetic(kind: str, time_s: Float64Array, rng: np.random.Generator) -> Float64Array:
    """A test signal. The periodic ones carry noise 20 to 80 dB down."""
    noise = rng.standard_normal(len(time_s))
    if kind == "white noise":
        return noise
    if kind == "mains hum":
        frequency_hz, harmonics = rng.choice([50, 60]), np.arange(1, 10)
    else:
        frequency_hz = np.exp(rng.uniform(np.log(5), np.log(RATE_HZ / 2)))
        # Without aliases, as a converter delivers it. An ideal square wave is just `clipped`.
        top = min(0.5 / time_s[1] / frequency_hz, 200) if kind == "square wave" else 2
        harmonics = np.arange(1, top, 2)
    phases = 2 * np.pi * (frequency_hz * time_s + rng.random())
    wave = (np.sin(np.outer(phases, harmonics)) / harmonics).sum(1)
    return wave + noise * wave.std() * 10 ** rng.uniform(-4, -1)


def synthetic_windows(kind: str, window: int, count: int) -> Float32Array:
    """`[n, 1, window]` samples at the model's rate, from sources of several rates."""
    rng, windows = np.random.default_rng(0), []
    for rate_hz in rng.choice(SOURCE_RATES_HZ, count).tolist():
        time_s = np.arange(round(1.5 * window * rate_hz / RATE_HZ)) / rate_hz
        signal = resample(synthetic(kind, time_s, rng).astype(np.float32), rate_hz, RATE_HZ)
        windows.append(signal[None, window // 4 :][:, :window])
    return np.array(windows)


def refused(check: NoveltyCheck, windows: Float32Array, given: ArrayLike) -> float:
    """The share of windows that get no class, whichever of their `given` a network chose."""
    rows = np.broadcast_to(given, (len(windows), np.shape(given)[-1]))
    return float(
        np.mean(
            [
                bool(find_fault(each.T)) or all(check.find(each, label) for label in row)
                for each, row in zip(windows, rows, strict=True)
            ]
        )
    )


def own_refused(check: NoveltyCheck, windows: LabelledWindows) -> float:
    """The share that get no class although the network is right."""
    return refused(check, windows.samples, windows.labels[:, None])


def learn(recordings: list[LabelledRecording], window: int) -> tuple[NoveltyCheck, LabelledWindows]:
    """The check that training would store, and the test windows that it never saw."""
    corpus, recipe = prepare(recordings, window=window, rate_hz=RATE_HZ), Recipe()
    split = split_by_time(
        corpus.recordings, corpus.labels, recipe.validation_share, recipe.test_share
    )
    return NoveltyCheck(familiar_of(split, window), 1, window, len(corpus.labels)), split.test


def windows_of(recordings: list[LabelledRecording], window: int) -> LabelledWindows:
    """Every window of the recordings."""
    return gather(prepare(recordings, window=window, rate_hz=RATE_HZ).recordings)


def measure(
    folder: Path, names: tuple[str, ...], window: int, count: int
) -> Iterator[tuple[str, float, bool]]:
    """Each share of windows refused, and whether it meets its target, if it has one."""
    rigs = {rig: list(load_recordings(folder / rig)) for rig in names}
    samples = {rig: windows_of(rigs[rig], window).balanced(4 * count).samples for rig in rigs}
    signals = {kind: synthetic_windows(kind, window, count) for kind in SIGNALS}
    for rig, recordings in rigs.items():
        check, test = learn(recordings, window)
        every_class = np.unique(test.labels)
        share = own_refused(check, test)
        yield f"{rig}: its own {len(test)} test windows", share, share <= MAX_OWN_REFUSED
        share = max(
            refused(check, test.samples[test.labels == each], [each]) for each in every_class
        )
        yield f"{rig}: the worst class of those", share, share <= MAX_OWN_REFUSED
        for snr_db in SNRS_DB:
            some = test.balanced(count)
            noisy = replace(some, samples=add_noise(some.samples, snr_db, np.random.default_rng(0)))
            yield f"{rig}: its own at {snr_db} dB SNR", own_refused(check, noisy), True
        for kind, windows in signals.items():
            share = refused(check, windows, every_class)
            yield f"{rig}: {kind}", share, share >= MIN_REFUSED
        for other in rigs:
            if other != rig:
                yield (
                    f"{rig}: recordings of {other}",
                    refused(check, samples[other], every_class),
                    True,
                )

    for rig, recordings in rigs.items():
        with (folder / rig / "manifest.csv").open(newline="") as file:
            rpm = {row["path"]: float(row["rpm"]) for row in csv.DictReader(file)}
        labels = sorted({each.label for each in recordings})
        fastest = [e for e in recordings if rpm[Path(e.name).name] >= 0.99 * max(rpm.values())]
        check, test = learn(fastest, window)
        pieces = [
            cut(e, labels.index(e.label), RATE_HZ, window) for e in recordings if e not in fastest
        ]
        yield (
            f"{rig}: slower than all that it learned from",
            own_refused(check, gather(pieces)),
            True,
        )
    seconds = (
        min(
            timeit.repeat(
                lambda: check.find(test.samples[0], test.labels[0]), number=200, repeat=20
            )
        )
        / 200
    )
    print(f"The check takes {1e6 * seconds:.0f} us for a window of {window} samples.")


def main() -> None:
    """Print each figure."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument("--tiny", action="store_true", help="just enough to show that it runs")
    options = parser.parse_args()
    missed, (rigs, count) = False, (RIGS[1:], 10) if options.tiny else (RIGS, WINDOWS)
    for name, share, met in measure(options.recordings, rigs, options.window, count):
        print(f"{name:<48}{share:7.1%} unknown{'' if met else '  MISSED'}", flush=True)
        missed |= not met
    sys.exit(missed and not options.tiny)


if __name__ == "__main__":
    main()
