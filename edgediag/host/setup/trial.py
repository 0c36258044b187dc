"""A few seconds of a sensor on its machine, checked for what would spoil the monitoring."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.examination import FULL_RATE_HZ
from edgediag.errors import SourceError
from edgediag.host.check import Check
from edgediag.host.setup.gravity import check_unit
from edgediag.host.setup.mounting import check_mounting
from edgediag.inference.novelty import Novelty
from edgediag.monitoring.states import State
from edgediag.pipeline.analysis import Analysis, analyze_frames
from edgediag.pipeline.monitor import Monitor
from edgediag.pipeline.settings import Settings
from edgediag.signal.frames import BURST_PAUSE, Frame, Gap
from edgediag.signal.quality import REMEDIES, SensorFault, clipped_samples, find_fault
from edgediag.sources.device import Notify
from edgediag.sources.opening import source_frames
from edgediag.sources.settings import SourceSettings

# Long enough for a board to reset, and for its baud rate and its sample rate to be found.
_PATIENCE_S = 30
_MOST_LOST_SHARE = 0.01
_FEWEST_CLIPPED = 10


@dataclass(frozen=True)
class Trial:
    """What came from the sensor, and what the diagnosis makes of it."""

    analysis: Analysis
    gaps: tuple[Gap, ...]

    def checks(self) -> Iterator[Check]:
        """In the order in which to put things right."""
        analysis = self.analysis
        yield _check_rate(analysis, self.gaps)
        if not analysis.excerpt:
            yield Check("signal", "failed", "too short to check", "Record for longer.")
            return
        last = analysis.excerpt[-1]
        samples = np.concatenate([each.samples for each in analysis.excerpt], axis=1)
        rows = dict(zip((each.name for each in last.axes), samples, strict=True))
        yield (signal := _check_signal(rows, analysis))
        if signal.status == "failed":
            return
        yield check_unit(samples, last.axes)
        yield (clipping := _check_clipping(rows))
        # Clipping makes high frequencies of its own, and leaves nothing to be examined.
        if clipping.status != "failed" and signal.status == "ok":
            yield check_mounting(samples, last.rate_hz)
            yield _check_speed(analysis)


def try_sensor(source: SourceSettings, settings: Settings, seconds: float, notify: Notify) -> Trial:
    """Record so many seconds of signal, or what a slow link gives in a while longer."""
    gaps: list[Gap] = []
    end_s = time.monotonic() + seconds + _PATIENCE_S

    def recorded() -> Iterator[Frame | Gap]:
        left_s = seconds
        items = source_frames(
            source,
            channel=settings.channel,
            stopped=lambda: time.monotonic() > end_s,
            notify=notify,
        )
        with closing(items):
            for item in items:
                if isinstance(item, Gap):
                    gaps.append(item)
                    yield item
                    continue
                for piece in item.pieces(round(item.rate_hz)):
                    yield piece
                    if (left_s := left_s - len(piece.samples) / piece.rate_hz) <= 0:
                        return
        if left_s == seconds and source.file is None:
            raise SourceError(f"No samples came from {source.name}. Run `edgediag doctor`.")

    analysis = analyze_frames(recorded(), Monitor(settings, learns=False), source.name)
    return Trial(analysis, tuple(each for each in gaps if each.cause != BURST_PAUSE))


def _check_rate(analysis: Analysis, gaps: tuple[Gap, ...]) -> Check:
    summary = analysis.summary
    rate_hz = summary.rate_hz or 0
    finding = f"{rate_hz:.6g} Hz on {', '.join(summary.channels)}"
    if summary.reason in ("rate_mismatch", "rate_too_low"):
        return Check("rate", "failed", finding, summary.message)
    if gaps:
        lost = sum(each.lost_samples or 0 for each in gaps)
        causes = "; ".join(dict.fromkeys(each.cause for each in gaps if each.cause))
        return Check(
            "rate",
            "failed" if lost > _MOST_LOST_SHARE * summary.seconds * rate_hz else "warning",
            f"{finding}, with {len(gaps)} gaps and at least {lost:,} samples lost ({causes})",
            "Check the cable, and that the link is fast enough for this rate.",
        )
    if rate_hz < FULL_RATE_HZ:
        remedy = f"Early damage can be missed. If you can, sample at {FULL_RATE_HZ} Hz or more."
        return Check("rate", "warning", finding, remedy)
    return Check("rate", "ok", f"{finding}, with no sample lost")


def _check_signal(rows: dict[str, Float32Array], analysis: Analysis) -> Check:
    for name, row in rows.items():
        if (fault := find_fault(row)) and fault is not SensorFault.CLIPPED:
            return Check("signal", "failed", f"{name} holds no vibration", REMEDIES[fault])
    if analysis.reason in (Novelty.NOISE, Novelty.TONE, State.STOPPED):
        remedy = "Run the machine and try again, so that the mounting and the speed are checked."
        return Check("signal", "warning", analysis.summary.message or "", remedy)
    levels = (f"{name} {row.std():.3g}" for name, row in rows.items())
    return Check("signal", "ok", f"RMS {', '.join(levels)}")


def _check_clipping(rows: dict[str, Float32Array]) -> Check:
    counts = {name: clipped_samples(row) for name, row in rows.items()}
    row = rows[name := max(counts, key=counts.__getitem__)]
    if counts[name] < _FEWEST_CLIPPED:
        return Check("clipping", "ok", "none")
    return Check(
        "clipping",
        "failed" if find_fault(row) else "warning",
        f"{counts[name] / len(row):.2%} of the samples of {name} are clipped, between "
        f"{row.min():.4g} and {row.max():.4g}",
        "Lower the gain or choose a wider sensor range. A damaged bearing will shake far more.",
    )


def _check_speed(analysis: Analysis) -> Check:
    speed = analysis.examination.speed if analysis.examination else None
    if speed is None:
        told = analysis.settings.machine
        if told.rpm or told.rpm_range or analysis.settings.speed_channel:
            return Check("speed", "warning", "it could not be checked", analysis.summary.message)
        remedy = "Give the nameplate's rpm, so that a damaged part can be named."
        return Check("speed", "warning", "not given", remedy)
    if speed.confirmed:
        return Check("speed", "ok", f"the shaft turns at {60 * speed.hz:.0f} rpm")
    finding = f"the vibration does not show {speed.given} rpm"
    remedy = "Give the speed of the shaft under the sensor, or its range if a drive varies it."
    if speed.refuted and speed.rival.seen:
        return Check("speed", "failed", f"{finding}, but {60 * speed.rival.hz:.0f} rpm", remedy)
    return Check("speed", "warning", finding, f"A well-balanced shaft may not show. {remedy}")
