"""How fast a model runs on this machine, through the same call that streaming makes."""

import os
import time
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from edgediag.arrays import Float64Array
from edgediag.errors import UsageError
from edgediag.host.footprint import measure_footprint
from edgediag.host.sample import SAMPLE_MODEL
from edgediag.inference.classifier import Classifier

MAX_SECONDS = 600
# With fewer runs, the 99th percentile would be no more than the slowest one.
MIN_RUNS = 200
_WARM_UP_RUNS = 10
# Several windows in turn, so that the processor cannot learn the branches of one.
_WINDOWS = 8


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """One model's speed and memory on this machine."""

    model: str
    architecture: str
    precision: str
    window: int
    macs: int
    kernels: str | None
    """The vector path of our kernels, or None for onnxruntime's own operators."""
    runs_on: str
    threads: int
    runs: int
    p50_ms: float
    p99_ms: float
    us_per_mflop: float | None
    """Median latency for a million multiply-accumulates; None if the card counts none."""
    real_time_factor: float
    """Seconds of signal classified in one second, at the mean latency and with no overlap."""
    memory_mb: float | None
    process_memory_mb: float | None


def _check_settings(seconds: float, threads: int) -> None:
    if not 0 < seconds <= MAX_SECONDS:
        raise UsageError(
            f"Cannot time a model for {seconds:g} seconds. Choose above 0 and up to {MAX_SECONDS}."
        )
    cores = os.cpu_count() or 1
    if not 1 <= threads <= cores:
        raise UsageError(f"Cannot run {threads} threads here. Choose 1 to {cores}.")


def bench(path: Path, *, seconds: float, threads: int = 1) -> Benchmark:
    """Time a model file for `seconds` and at least `MIN_RUNS` windows."""
    _check_settings(seconds, threads)
    classifier = Classifier(path, threads=threads)
    card = classifier.card
    latencies_s = _time_windows(classifier, seconds)
    p50_s, p99_s = map(float, np.percentile(latencies_s, [50, 99]))
    footprint = measure_footprint(classifier.path, threads)
    return Benchmark(
        model="sample LMAFCNN" if path == SAMPLE_MODEL else str(path),
        architecture=card.architecture,
        precision=card.precision,
        window=card.window,
        macs=card.macs,
        kernels=classifier.kernels.path,
        runs_on=str(classifier.kernels),
        threads=threads,
        runs=len(latencies_s),
        p50_ms=p50_s * 1e3,
        p99_ms=p99_s * 1e3,
        us_per_mflop=p50_s * 1e6 / (card.macs / 1e6) if card.macs > 0 else None,
        real_time_factor=card.window / card.rate_hz / float(latencies_s.mean()),
        memory_mb=footprint.model_mb if footprint else None,
        process_memory_mb=footprint.process_mb if footprint else None,
    )


def bench_all(paths: Sequence[Path], *, seconds: float, threads: int = 1) -> Iterator[Benchmark]:
    """Time each model in turn, having first refused any that does not load.

    With no paths, the sample in the package.
    """
    paths = paths or [SAMPLE_MODEL]
    for path in paths:
        Classifier(path)
    for path in paths:
        yield bench(path, seconds=seconds, threads=threads)


def median_latency_ms(classifier: Classifier, seconds: float) -> float:
    """A quick look, without the second process that `bench` measures the memory in."""
    return float(np.median(_time_windows(classifier, seconds))) * 1e3


def _time_windows(classifier: Classifier, seconds: float) -> Float64Array:
    shape = (_WINDOWS, classifier.card.channels, classifier.card.window)
    windows = cycle(np.random.default_rng(0).standard_normal(shape, np.float32))
    for _ in range(_WARM_UP_RUNS):
        classifier.predict(next(windows))
    latencies_s = array("d")
    end = time.perf_counter() + seconds
    while len(latencies_s) < MIN_RUNS or time.perf_counter() < end:
        window = next(windows)
        start = time.perf_counter()
        classifier.predict(window)
        latencies_s.append(time.perf_counter() - start)
    return np.asarray(latencies_s)
