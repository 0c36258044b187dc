import pytest

from edgediag import Classifier
from edgediag.pipeline.loop import run
from edgediag.signal.frames import Frame
from edgediag.signal.simulator import FAULTS, HEALTHY, Condition, simulate
from edgediag.sources.files import file_frames


@pytest.fixture(scope="module")
def builtin():
    return Classifier()


def test_the_card_has_the_standard_labels_and_credits_every_rig(builtin):
    assert set(builtin.labels) == {HEALTHY, *FAULTS}
    credits = " ".join(builtin.card.provenance.credits)
    assert all(name in credits for name in ("Case Western", "SpectraQuest", "UESTC"))


@pytest.mark.parametrize("rate_hz", [12_000, 48_000])
@pytest.mark.parametrize("fault", [HEALTHY, *FAULTS])
def test_it_names_what_simulate_writes(builtin, fault, rate_hz):
    samples = simulate(Condition(fault=fault), seconds=3, rate_hz=rate_hz)
    *_, summary = run([Frame(samples[:, None], rate_hz, 0)], builtin)
    assert summary.verdict == fault


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("cwru/97.wav", "healthy"),
        ("cwru/106.wav", "inner_race"),
        ("cwru/130.wav", "outer_race"),
        ("spectraquest/IR2_1200.wav", "inner_race"),
        ("uestc/N_1000.wav", "healthy"),
    ],
)
def test_it_knows_recordings_that_it_learned_from(builtin, recordings, name, label):
    *_, summary = run(file_frames(recordings / name, None), builtin)
    assert summary.verdict == label
