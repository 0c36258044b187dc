"""A mounting that goes soft is a sensor fault, and a machine that merely changes is none."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

from support.monitoring import PUMP, feed, monitor_of, signal

RATE_HZ = 12800


def sound(seconds, *condition, **more):
    return signal(seconds, *(condition or [1800]), rate_hz=RATE_HZ, **more)


def softened(samples, corner_hz):
    floor = np.random.default_rng(0).normal(0, 0.001, samples.shape)
    return sosfilt(butter(2, corner_hz, fs=RATE_HZ, output="sos"), samples, axis=0) + floor


@pytest.fixture
def monitor():
    learned = monitor_of(**PUMP, unit="g")
    assert feed(learned, sound(15), RATE_HZ)[-1] == "ok"
    return learned


@pytest.mark.parametrize("corner_hz", [300, 1000])
def test_lost_high_frequencies_are_a_sensor_fault_until_they_return(monitor, corner_hz):
    assert feed(monitor, softened(sound(20), corner_hz), RATE_HZ)[-1] == "sensor_fault"
    assert monitor.snapshot.status.cause == "muffled"
    assert feed(monitor, sound(70), RATE_HZ)[-1] == "ok"


@pytest.mark.parametrize(
    "changed",
    [
        lambda: 0.4 * sound(20),
        lambda: softened(sound(20), 4000),
        lambda: sound(20, 1800, load=0.3),
        lambda: sound(20, 1800, "unbalance"),
        lambda: sound(20, 0),
    ],
    ids=["quieter", "a little duller", "unloaded", "unbalanced", "stopped"],
)
def test_other_changes_are_none(monitor, changed):
    assert "sensor_fault" not in feed(monitor, changed(), RATE_HZ)
