"""Playing signals to a monitor a second at a time, and folders of snapshots."""

from datetime import datetime, timedelta
from functools import cache
from itertools import groupby

import numpy as np
import soundfile

from edgediag import Monitor
from edgediag.pipeline.settings import Settings
from edgediag.pipeline.snapshot import Snapshot
from edgediag.pipeline.trend import follow_trend
from edgediag.signal.simulator import Condition, Machine, simulate

RATE_HZ = 8192
PUMP = {"rpm": 1800, "bearing": 6205}
"""The settings that describe the simulator's machine."""
RAISED = ("warning", "alarm")
_LOOP_S = 20


@cache
def _loop(condition, machine, rate_hz, axes):
    return simulate(condition, machine, seconds=_LOOP_S, rate_hz=rate_hz, axes=axes)


def signal(seconds, *condition, machine=None, rate_hz=RATE_HZ, axes=1, **more):
    """The simulator's signal, in g. It repeats, so that a long one costs nothing."""
    loop = _loop(Condition(*condition, **more), machine or Machine(), rate_hz, axes)
    return loop[np.arange(round(seconds * rate_hz)) % len(loop)]


def tone_g(mm_s, hz, seconds, rate_hz=RATE_HZ):
    """The acceleration of a sine with this RMS velocity."""
    times_s = np.arange(round(seconds * rate_hz)) / rate_hz
    peak_g = mm_s * np.sqrt(2) * 2 * np.pi * hz / 9806.65
    return (peak_g * np.sin(2 * np.pi * hz * times_s + 0.3)).astype(np.float32)


def monitor_of(**settings):
    return Monitor(**{"learn": 8} | settings)


def statuses(monitor, samples, rate_hz=RATE_HZ):
    """That of each reading."""
    events = monitor.push(samples, rate_hz)
    return [each.status for each in events if isinstance(each, Snapshot)]


def feed(monitor, samples, rate_hz=RATE_HZ):
    """The states passed through."""
    return periods(statuses(monitor, samples, rate_hz))


def standing(monitor):
    """`warning`, `alarm` or None, also through a stop."""
    return monitor.snapshot.standing_state


def listed(monitor):
    """Each alarm's code, and whether it stands."""
    return {str(each.finding.code): each.standing for each in monitor.alarms}


def periods(statuses):
    return [str(state) for state, _ in groupby(each.state for each in statuses)]


def write_snapshots(folder, snapshots, rate_hz=RATE_HZ, first=0):
    folder.mkdir(exist_ok=True)
    for number, samples in enumerate(snapshots, first):
        soundfile.write(folder / f"{number}.wav", samples, rate_hz, "FLOAT")
    return folder


def trend_of(folder, **settings):
    return follow_trend(folder, Settings.of(**settings))


def states_of(trend):
    return [str(each.status.state) for each in trend.snapshots]


def write_dated(folder, snapshots, step=timedelta(days=1)):
    folder.mkdir(parents=True)
    for number, samples in enumerate(snapshots):
        name = f"{datetime(2024, 3, 1, 12) + number * step:%Y-%m-%d-%H-%M}.wav"
        soundfile.write(folder / name, samples, RATE_HZ, "FLOAT")
    return folder


def worsening(*severities, rpm=1800):
    return [signal(2, rpm, "outer_race", each) if each else signal(2, rpm) for each in severities]
