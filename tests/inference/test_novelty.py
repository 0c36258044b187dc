"""A model says `unknown` to what is unlike its training data, and to nothing else."""

import json

import msgspec
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edgediag import read
from edgediag.errors import ModelError, UsageError
from edgediag.inference.card import METADATA_KEY
from edgediag.inference.classifier import Classifier
from edgediag.inference.familiar import Familiar
from edgediag.inference.novelty import Novelty, NoveltyCheck
from edgediag.pipeline.loop import run
from edgediag.signal.frames import Frame
from edgediag.signal.resampling import resample
from edgediag_export.datasets.noise import add_noise
from edgediag_export.datasets.windows import load_windows
from edgediag_export.training.familiarity import learn_familiar
from support.models import LABELS, RATE_HZ, signal_of, write_model

WINDOW = 1024
TIME_S = np.arange(WINDOW) / RATE_HZ


def cut(signal, window=WINDOW):
    return signal[: len(signal) // window * window].astype(np.float32).reshape(-1, 1, window)


def white(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count, np.float32)


def as_one_class(windows):
    return learn_familiar(((each, 0) for each in windows), range(len(LABELS)))


class OneClassCheck(NoveltyCheck):
    def __init__(self, familiar, channels, window):
        super().__init__(familiar, channels, window, len(LABELS))

    def find(self, samples):
        return super().find(samples, 0)


def refused(check, windows):
    return np.mean([check.find(window) is not None for window in windows])


def test_windows_that_are_checked_together_get_the_answers_that_each_gets_alone():
    labelled = [(w, at) for at in range(2) for w in cut(signal_of(LABELS[at], 3))]
    check = NoveltyCheck(learn_familiar(labelled, range(2)), 1, WINDOW, 2)
    hum = np.sin(np.arange(WINDOW, dtype=np.float32) / 7)
    signals = [*(signal_of(each, seed=1) for each in LABELS[:3]), white(WINDOW), hum]
    windows, given = np.array([cut(each)[0] for each in signals * 2]), [0] * 5 + [1] * 5
    found = check.find_each(windows, given)
    assert found == list(map(check.find, windows, given))
    assert found[:5] == [None, "unlike_class", "unfamiliar", "noise", "tone"]


@pytest.fixture(scope="module")
def cwru(recordings):
    """The check learned from every other window, and the rest."""
    windows = load_windows(recordings / "cwru", rate_hz=RATE_HZ, window=WINDOW).windows
    samples = windows.balanced(1000).samples
    return OneClassCheck(as_one_class(samples[::2]), 1, WINDOW), samples[1::2]


def test_a_rig_passes_its_own_check_even_under_noise(cwru):
    check, unseen = cwru
    assert refused(check, unseen) <= 0.02
    assert refused(check, add_noise(unseen, 0, np.random.default_rng(0))) <= 0.02


def test_white_noise_and_another_rig_are_refused(cwru, recordings):
    other = load_windows(recordings / "uestc", rate_hz=RATE_HZ, window=WINDOW).windows
    assert refused(cwru[0], cut(white(200 * WINDOW))) >= 0.97
    assert refused(cwru[0], other.balanced(200).samples) >= 0.9


@given(frequency_hz=st.floats(5, 5990), odd_harmonics=st.sampled_from([1, 4, 50]))
def test_periodic_signals_are_refused(cwru, frequency_hz, odd_harmonics):
    orders = np.arange(1, 2 * odd_harmonics, 2)
    orders = orders[orders * frequency_hz < RATE_HZ / 2]
    wave = (np.sin(np.outer(2 * np.pi * frequency_hz * TIME_S + 1, orders)) / orders).sum(1)
    assert cwru[0].find(cut(wave)[0]) is not None


@given(decades=st.integers(-15, 15), offset=st.floats(-100, 100))
def test_scale_and_offset_change_nothing(cwru, decades, offset):
    check, unseen = cwru
    assert check.find((unseen[0] + offset) * 10.0**decades) is None
    assert check.find((cut(white(WINDOW))[0] + offset) * 10.0**decades) is Novelty.NOISE


def for_any_machine(filled_share):
    """A card may hold no spectra, as that of release 0.1.0's own model does."""
    return Familiar(
        filled_share=filled_share,
        min_floor_db=-33.0,
        refuses_noise=True,
        spectra_db=(),
        radii_db=(),
    )


@pytest.mark.parametrize("source_hz", [6400, 12_000, 19_200, 48_000])
def test_a_model_for_any_machine_refuses_noise_from_any_source(cwru, source_hz):
    window = 4096
    familiar = for_any_machine(filled_share=0.32)
    check = OneClassCheck(familiar, 1, window)
    assert refused(check, cut(resample(white(10 * source_hz), source_hz, 20_000), window)) >= 0.9
    assert refused(check, cut(resample(cwru[1].ravel(), RATE_HZ, 20_000), window)) <= 0.02


@pytest.mark.parametrize("noise", [0, 0.001, 0.05])
def test_a_model_for_any_machine_refuses_noisy_hum_and_square_waves(noise):
    window = 16384
    familiar = for_any_machine(filled_share=1.0)
    phases = 2 * np.pi * 50 * np.arange(window) / RATE_HZ
    check = OneClassCheck(familiar, 1, window)
    for wave in (np.sin(phases) + np.sin(2 * phases) / 2, np.sign(np.sin(phases / 9.1))):
        assert check.find(cut(wave + noise * white(window), window)[0]) is Novelty.TONE


def test_white_noise_is_familiar_where_it_is_a_class():
    windows = np.concatenate([cut(white(50 * WINDOW)), cut(signal_of("inner_race", 4))])
    check = OneClassCheck(as_one_class(windows), 1, WINDOW)
    assert refused(check, cut(white(100 * WINDOW, seed=1))) <= 0.02


def test_one_strange_channel_is_enough(cwru):
    pairs = np.concatenate([cwru[1][:40], cwru[1][1:41]], axis=1)
    check = OneClassCheck(as_one_class(pairs), 2, WINDOW)
    assert check.find(pairs[0]) is None
    assert check.find(np.stack([pairs[0, 0], white(WINDOW)])) is Novelty.NOISE


@pytest.mark.parametrize("window", [16, 17, 100])
def test_the_shortest_windows_can_be_checked(window):
    windows = cut(signal_of("inner_race"), window)[:100]
    assert refused(OneClassCheck(as_one_class(windows[:50]), 1, window), windows[50:]) <= 0.02


def model_with(tmp_path, **fields):
    model = onnx.load(
        path := write_model(tmp_path / "model.onnx", channels=fields.get("channels", 1))
    )
    card = {**json.loads(model.metadata_props[0].value), **msgspec.to_builtins(fields)}
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(card)})
    onnx.save(model, path)
    return Classifier(path)


def events_of(classifier, signal):
    frame = Frame(signal[:, None].astype(np.float32), RATE_HZ, 0, channels=("x",))
    return list(run([frame], classifier))


def test_a_refused_window_has_a_reason_and_keeps_its_probabilities(tmp_path):
    familiar = as_one_class(cut(signal_of("healthy", 4)))
    classifier = model_with(tmp_path, familiar=familiar)
    assert events_of(classifier, signal_of("healthy", seed=1))[-1].verdict == "healthy"
    strange = {
        "unfamiliar": signal_of("outer_race"),
        "noise": white(RATE_HZ),
        "tone": np.sin(0.157 * np.arange(RATE_HZ)),
    }
    for reason, signal in strange.items():
        window, *_, summary = events_of(classifier, signal)
        assert (window.label, window.reason) == ("unknown", reason)
        assert tuple(window.probabilities) == LABELS
        assert (summary.verdict, summary.message) == ("unknown", window.message)


def test_a_window_must_resemble_the_class_that_it_is_given(tmp_path):
    # The tone that this network calls inner_race was only ever seen on a healthy machine.
    seen = [("healthy", 0), ("inner_race", 0), ("outer_race", 1), ("outer_race", 2)]
    labelled = [(each, label) for tone, label in seen for each in cut(signal_of(tone, 3))]
    classifier = model_with(tmp_path, familiar=learn_familiar(labelled, range(3)))
    for label in ("healthy", "outer_race"):
        assert events_of(classifier, signal_of(label, seed=1))[-1].verdict == label
    summary = events_of(classifier, signal_of("inner_race", seed=1))[-1]
    assert (summary.verdict, summary.reason) == ("unknown", "unlike_class")
    assert classifier.novelty(signal_of("inner_race")[:WINDOW]) is Novelty.UNLIKE_CLASS


def test_novelty_takes_the_layouts_that_predict_takes(tmp_path):
    pairs = np.concatenate([cut(signal_of(each, 3)) for each in LABELS[:2]], axis=1)
    classifier = model_with(tmp_path, channels=2, familiar=as_one_class(pairs))
    usual, swapped = pairs[0], pairs[0, ::-1]
    for layout in (np.asarray, np.transpose):
        assert classifier.novelty(layout(usual)) is None
        batch = [layout(usual), layout(swapped)]
        assert classifier.novelty(batch) == [None, Novelty.UNFAMILIAR]
        np.testing.assert_array_equal(classifier.predict(batch)[0], classifier.predict(usual))
    for samples, given_class in ((usual, 3), (usual, -1), (pairs, 0), (usual * np.nan, 0)):
        with pytest.raises(UsageError):
            classifier.novelty(samples, given_class)


def test_a_machine_shows_through_noise_that_its_bands_cannot_be_told_from(recordings):
    windows = load_windows(recordings / "cwru", rate_hz=RATE_HZ, window=WINDOW).windows.balanced(
        400
    )
    labelled = zip(windows.samples[::2], windows.labels[::2], strict=True)
    check = NoveltyCheck(learn_familiar(labelled, range(4)), 1, WINDOW, 4)
    noisy = add_noise(windows.samples[1::2], -10, np.random.default_rng(0))
    assert list(map(check.find, noisy, windows.labels[1::2])).count(None) >= 0.45 * len(noisy)
    for each in range(4):
        assert [check.find(w, each) for w in cut(white(200 * WINDOW))].count(None) <= 4


def test_a_machine_is_known_by_its_resonances_at_a_new_speed(recordings):
    def windows(*names):
        found = (read(recordings / f"{name}.wav") for name in names)
        return np.concatenate([cut(resample(e.samples[:, 0], e.rate_hz, 20_000)) for e in found])

    familiar, slower = as_one_class(windows("uestc/O_1400")), windows("uestc/O_1000")
    bands = [replace(each, patterns_db=(), least_likeness=()) for each in familiar.by_class]
    check = OneClassCheck(familiar, 1, WINDOW)
    by_bands_alone = OneClassCheck(replace(familiar, by_class=tuple(bands)), 1, WINDOW)
    assert refused(check, slower) < 0.5 * refused(by_bands_alone, slower)
    assert refused(check, windows("spectraquest/IR2_1200")) >= 0.9


def test_a_class_with_few_windows_is_held_against_all_of_them():
    labelled = [(each, 0) for each in cut(signal_of("healthy", 3))]
    labelled += [(each, 1) for each in cut(signal_of("inner_race"))]
    check = NoveltyCheck(learn_familiar(labelled, range(3)), 1, WINDOW, 3)
    window = cut(signal_of("inner_race", seed=1))[0]
    assert [check.find(window, given) for given in range(3)] == [Novelty.UNLIKE_CLASS, None, None]


def test_the_spectra_of_format_1_serve_every_class(tmp_path):
    (learned, _) = (familiar := as_one_class(cut(signal_of("inner_race", 3)))).by_class
    shared = {"spectra_db": learned.spectra_db, "radii_db": learned.radii_db, "by_class": ()}
    old = replace(familiar, **shared)
    classifier = model_with(tmp_path, format_version=1, familiar=old)
    assert events_of(classifier, signal_of("inner_race", seed=1))[-1].verdict == "inner_race"
    assert events_of(classifier, signal_of("healthy"))[-1].reason == "unfamiliar"


def test_a_class_of_one_steady_recording_allows_for_another_load(recordings):
    learned, other = (cut(read(recordings / f"cwru/{n}.wav").samples[:, 0]) for n in (130, 133))
    assert refused(OneClassCheck(as_one_class(learned), 1, WINDOW), other) <= 0.02


def test_a_new_rigs_healthy_records_do_not_vouch_for_its_faults(recordings):
    cwru, uestc = (
        load_windows(
            recordings / rig, rate_hz=RATE_HZ, window=WINDOW, labels=(*LABELS, "ball")
        ).windows.balanced(600)
        for rig in ("cwru", "uestc")
    )
    sound = uestc.samples[uestc.labels == 0]
    labelled = [*zip(cwru.samples, cwru.labels, strict=True), *((each, 0) for each in sound[::2])]
    check = NoveltyCheck(learn_familiar(labelled, range(4)), 1, WINDOW, 4)
    assert np.mean([check.find(each, 0) is not None for each in sound[1::2]]) <= 0.02
    outer_race = uestc.samples[uestc.labels == 2]
    for wrong in (0, 1, 3):
        assert np.mean([check.find(each, wrong) is None for each in outer_race]) < 0.2


def test_a_window_below_the_least_confidence_is_uncertain(tmp_path):
    classifier = model_with(tmp_path, min_confidence=0.9)
    between = signal_of("healthy") + signal_of("inner_race")
    assert events_of(classifier, between)[0].reason == "uncertain"
    assert events_of(classifier, signal_of("healthy"))[0].label == "healthy"


def test_doubt_between_two_faults_says_that_damage_is_suspected(tmp_path):
    classifier = model_with(tmp_path, min_confidence=0.9)
    between_faults = events_of(classifier, signal_of("inner_race") + signal_of("outer_race"))[0]
    assert (between_faults.reason, "damage" in between_faults.message) == ("uncertain", True)
    half_sound = events_of(classifier, signal_of("healthy") + signal_of("inner_race"))[0]
    assert "damage" not in half_sound.message


def test_spectra_of_the_wrong_size_are_a_damaged_card(tmp_path):
    familiar = as_one_class(cut(signal_of("healthy"), 64))
    with pytest.raises(ModelError, match="damaged model card"):
        model_with(tmp_path, familiar=familiar)
