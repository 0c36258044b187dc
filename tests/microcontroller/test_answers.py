"""The C's checks, abstention and vote give Python's answers to the same windows."""

import ctypes
import subprocess
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgediag.inference.familiar import Level
from edgediag.inference.voting import Smoother, Verdict
from edgediag_export.datasets.noise import add_noise
from support.c_models import (
    REASONS,
    RESONANCES,
    by_resonance,
    candidate_of,
    named,
    python_answers,
    ringing,
    write_unchecked,
)

LABELS = ("healthy", 'a "b" \\ */ ??/ %s\n1', "größe")


def exported(folder, channels, window, **card):
    rng = np.random.default_rng(0)
    known = np.concatenate([ringing(rng, (70, channels, window), each) for each in RESONANCES])
    candidate = candidate_of(by_resonance(channels, window), known, LABELS, "standardise", **card)
    return candidate.card, write_unchecked(candidate, folder)[1]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c") / "model"
    return folder, *exported(folder, 1, 1024)


def both_answers(card, build, windows):
    records = build.records(windows.astype(np.float32))
    expected = python_answers(windows.astype(np.float32), records["probabilities"], card)
    return named(records["answer"], card), expected


def test_a_spoiled_window_gets_its_fault_and_a_sound_one_none(model):
    rng, time = np.random.default_rng(1), np.arange(1024)
    signal = ringing(rng, 1024, 0.2)
    cases = [
        (signal, LABELS[1]),
        (1e-9 * signal, LABELS[1]),
        (2048 + np.rint(40 * signal), LABELS[1]),
        (np.rint(2 * signal), LABELS[1]),
        (signal.clip(max=np.sort(signal)[-3]), LABELS[1]),
        (np.where(time == 0, np.nan, signal), "not_finite"),
        (np.where(time == 1023, -np.inf, signal), "not_finite"),
        (np.zeros(1024), "flat"),
        (9.81 + 1e-6 * (signal > 0), "flat"),
        (512.0 + (signal > 2) - (signal < -2), "flat"),
        (np.where(time < 300, 0.1, signal), "flat"),
        (signal.clip(-1.5, 1.5), "clipped"),
        (signal.clip(max=1.5), "clipped"),
        (signal[:512].repeat(2), "repeated"),
        (time * 0.001, "ramp"),
        (np.sin(2 * np.pi * time / 16).round(6), "tone"),
    ]
    windows, wanted = zip(*cases, strict=True)
    actual, expected = both_answers(*model[1:], np.array(windows)[:, None])
    assert expected == list(wanted)
    assert actual == expected


def test_samples_too_large_to_square_are_out_of_range(model):
    _, card, build = model
    window = 1e30 * ringing(np.random.default_rng(1), (1, 1, 1024), 0.2)
    assert named(build.records(window)["answer"], card) == ["out_of_range"]


def many_windows(channels, window):
    rng, shape = np.random.default_rng(2), (1, channels, window)
    windows = np.concatenate([ringing(rng, shape, each) for each in rng.uniform(0.02, 0.43, 500)])
    windows[:150] = np.concatenate([ringing(rng, shape, each) for each in RESONANCES * 50])
    windows[::2] = add_noise(windows[::2], rng.uniform(-22, 20, 250), rng)
    windows[-20:] = (
        np.sin(rng.uniform(0.1, 2, (20, 1, 1)) * np.arange(window)) + 1e-3 * windows[-20:]
    )
    return windows * rng.lognormal(0, 0.4, (500, 1, 1))


def assert_nearly_all_agree(actual, expected, kinds):
    """Stored spectra are rounded to 0.2 dB, so a window at a limit may fall either way."""
    counts = Counter(expected)
    assert min(counts[each] for each in kinds) >= 3, counts
    assert np.mean(np.equal(actual, expected)) >= 0.99


def test_abstention_is_pythons(model):
    actual, expected = both_answers(*model[1:], many_windows(1, 1024))
    assert_nearly_all_agree(actual, expected, [*LABELS, "tone", "noise", "unfamiliar"])


@pytest.mark.parametrize(("channels", "window"), [(3, 640), (1, 333)])
def test_so_it_is_for_other_windows_with_a_level_and_a_least_confidence(tmp_path, channels, window):
    ranges = {"lowest_rms": ((0.9,) * channels,) * 3, "highest_rms": ((1.1,) * channels,) * 3}
    level = Level(unit="g", typical_rms=(1,) * channels, **ranges)
    card, build = exported(tmp_path / "c", channels, window, level=level, min_confidence=0.8)
    actual, expected = both_answers(card, build, many_windows(channels, window))
    assert_nearly_all_agree(actual, expected, ["healthy", "level", "uncertain", "unfamiliar"])


@pytest.fixture(scope="module")
def functions(model):
    folder = model[0]
    path = folder.with_suffix(".so")
    subprocess.check_call(["cc", "-shared", "-fPIC", *folder.glob("*.[cS]"), "-o", path])
    library = ctypes.CDLL(str(path))
    library.edgediag_label.restype = library.edgediag_reason.restype = ctypes.c_char_p
    library.edgediag_is_fault.restype = library.edgediag_self_test.restype = ctypes.c_bool
    return library


def test_labels_stay_text(functions):
    answers = range(-1, 4)
    assert [functions.edgediag_label(each).decode() for each in answers] == [
        "unknown",
        *LABELS,
        "unknown",
    ]
    assert [functions.edgediag_is_fault(each) for each in answers] == [0, 0, 1, 1, 0]
    assert [functions.edgediag_reason(-each).decode() for each in range(16)] == ["", *REASONS, ""]


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.sampled_from([0, 0, 1, 2, -2, -3, -10]), st.integers(1, 6)), max_size=12),
    st.sampled_from([0.128, 0.15, 0.2, 0.5]),
)
def test_the_vote_is_pythons(model, functions, runs, hop_s):
    card, vote = model[1], ctypes.create_string_buffer(1000)
    smoother = Smoother(hop_s, card.classes)
    functions.edgediag_vote_begin(vote, ctypes.c_float(hop_s))
    for answer in (each for each, times in runs for _ in range(times)):
        (name,) = named([answer], card)
        live = smoother.add(Verdict(name) if answer >= 0 else Verdict("unknown", name), 0)
        assert named([functions.edgediag_vote_add(vote, answer)], card) == [
            live.reason or live.label
        ]


def test_the_self_test_passes_a_sound_build_and_fails_one_with_a_wrong_weight(model, functions):
    folder = model[0]
    assert functions.edgediag_self_test((ctypes.c_float * 1024)())
    weights = (folder / "edgediag_weights.c").read_text()
    damaged = folder.with_name("damaged.c")
    damaged.write_text(weights.replace("= {{127, ", "= {{120, ").replace("= {{126, ", "= {{120, "))
    assert damaged.read_text() != weights
    others = (each for each in folder.glob("*.c") if each.name != "edgediag_weights.c")
    path = folder.with_name("damaged.so")
    subprocess.check_call(["cc", "-shared", "-fPIC", f"-I{folder}", damaged, *others, "-o", path])
    assert not ctypes.CDLL(str(path)).edgediag_self_test((ctypes.c_float * 1024)()) & 0xFF
