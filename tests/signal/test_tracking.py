import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edgediag.signal.tracking import at_even_angles, follow_speed

RATE_HZ, SECONDS = 2560, 6
TIMES_S = np.arange(RATE_HZ * SECONDS + 1) / RATE_HZ


def turns_of(ramp, swing):
    speeds_hz = 25 * (1 + ramp * (TIMES_S / SECONDS - 0.5) + swing * np.sin(2 * TIMES_S))
    return np.append(0, np.cumsum(speeds_hz[:-1])) / RATE_HZ


courses = st.builds(turns_of, st.floats(-0.6, 0.6), st.floats(0, 0.08))


@given(courses)
def test_an_order_becomes_a_steady_sine(turns):
    even = at_even_angles(np.sin(2 * np.pi * 3 * turns[:-1]).astype(np.float32), turns, 64)
    assert np.abs(even - np.sin(2 * np.pi * 3 * np.arange(len(even)) / 64))[:-2].max() < 0.02


@settings(max_examples=10)
@given(courses)
def test_the_speed_is_followed_from_lines_that_are_not_the_shafts(turns):
    noise = np.random.default_rng(0).normal(size=(3, len(turns) - 1))
    lines = sum(np.sin(2 * np.pi * 3.58 * n * turns[:-1]) for n in (1, 2, 3))
    rows = (noise + np.outer([1, 1, 0], lines)).astype(np.float32)
    ratios = np.diff(follow_speed(rows[:2], rows[2:], RATE_HZ / 25, 2.5)) / np.diff(turns)
    assert ratios.std() / ratios.mean() < 0.005


def error_of(envelopes, signals, turns, per_turn):
    rows = (each.astype(np.float32) for each in (envelopes, signals))
    ratios = np.diff(follow_speed(*rows, per_turn, 2.5)) / np.diff(turns)
    return ratios.std() / ratios.mean()


def test_one_band_of_many_is_enough():
    turns = turns_of(0.3, 0.04)
    rows = np.random.default_rng(0).normal(size=(15, len(turns) - 1))
    rows[7] += 0.7 * sum(np.sin(2 * np.pi * 3.58 * n * turns[:-1]) for n in (1, 2, 3))
    assert error_of(rows[:12], rows[12:], turns, RATE_HZ / 25) < 0.005


def test_a_slow_shaft_is_followed_by_the_tones_of_its_motor():
    turns = turns_of(0.1, 0)
    rows = np.random.default_rng(0).normal(size=(2, len(turns) - 1))
    rows[1] += sum(np.sin(2 * np.pi * n * turns[:-1]) for n in (7, 9))
    assert error_of(rows[:1], rows[1:], turns, RATE_HZ / 4) < 0.005


def test_too_few_turns_give_no_speed():
    rows = np.random.default_rng(0).normal(size=(2, 1000)).astype(np.float32)
    assert follow_speed(rows[:1], rows[1:], 100, 2.5) is None
