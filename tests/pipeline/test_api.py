"""The package's top level: `read`, `analyze`, `Machine`, `Monitor` and `Classifier`."""

import numpy as np
import pytest
import soundfile
from msgspec import structs

import edgediag
from edgediag.pipeline.events import StateEvent
from edgediag.signal.frames import BURST_PAUSE, Frame, Gap
from support.models import signal_of, write_model
from support.monitoring import PUMP, RATE_HZ, signal

XZ = np.column_stack([signal(5), signal(5, 1800, "outer_race")])


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return edgediag.Classifier(write_model(tmp_path_factory.mktemp("model") / "model.onnx"))


def followed(items, **settings):
    *events, summary = edgediag.Monitor(learn=5, **settings).follow(items)
    return [event for event in events if isinstance(event, StateEvent)], summary


def rising(rate_hz):
    return np.r_[signal(8, rate_hz=rate_hz), 4 * signal(8, rate_hz=rate_hz)][:, None]


def test_a_path_a_recording_and_an_array_give_one_answer(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", XZ, RATE_HZ, "FLOAT")
    machine = edgediag.Machine(**PUMP)
    first, *others = (
        edgediag.analyze(path, machine),
        edgediag.analyze(str(path), **PUMP),
        edgediag.analyze(edgediag.read(path), machine),
        edgediag.analyze(XZ, machine, rate=RATE_HZ),
        edgediag.analyze(
            XZ.astype(np.float64).tolist(), edgediag.Machine(bearing=6205), rate=RATE_HZ, rpm=1800
        ),
    )
    assert (first.verdict, first.channels) == ("outer_race", ("ch0", "ch1"))
    assert first.findings[0].channel == first.leading.channel == "ch1"
    assert [each.rms for each in first.figures] == pytest.approx(XZ.std(axis=0), rel=1e-3)
    assert all((each.findings, each.figures) == (first.findings, first.figures) for each in others)


@pytest.mark.parametrize("channel", [0, "ch0", [0], ("ch0",)], ids=str)
def test_a_channel_is_an_index_a_name_or_a_list(channel):
    analysis = edgediag.analyze(XZ, rate=RATE_HZ, channel=channel, **PUMP)
    assert (analysis.verdict, analysis.channels) == ("healthy", ("ch0",))


@pytest.mark.parametrize(
    ("samples", "keywords", "words"),
    [
        (XZ, {}, "`rate`"),
        (XZ, {"rate": float("nan")}, "nan Hz"),
        (XZ.T, {"rate": RATE_HZ}, r"Give \[n\]"),
        (XZ[:0], {"rate": RATE_HZ}, "no samples"),
        (["a", "b"], {"rate": RATE_HZ}, "numbers"),
        ([[1, 2], [3]], {"rate": RATE_HZ}, "numbers"),
        (XZ, {"rate": RATE_HZ, "rmp": 1800}, "`rmp`"),
        (XZ, {"rate": RATE_HZ, "channel": "z"}, "`channel`"),
        (XZ, {"rate": RATE_HZ, "unit": "furlongs"}, "furlongs"),
        ("absent.wav", {}, "absent.wav"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_call_raises_the_packages_error(samples, keywords, words):
    with pytest.raises(edgediag.EdgediagError, match=words):
        edgediag.analyze(samples, **keywords)


@pytest.mark.parametrize("step", [977, RATE_HZ, len(XZ)])
def test_a_monitor_is_right_however_it_is_fed_and_whether_or_not_its_events_are_read(step):
    monitor = edgediag.Monitor(**PUMP)
    for start in range(0, len(XZ), step):
        monitor.push(XZ[start : start + step], RATE_HZ)
    monitor.finish()
    assert (monitor.status.state, monitor.verdict.label) == ("warning", "outer_race")
    # Only a monitor, which goes on, says when to look again.
    untimed = tuple(structs.replace(each, measure_again_s=None) for each in monitor.findings)
    assert untimed == edgediag.analyze(XZ, rate=RATE_HZ, **PUMP).findings


def test_a_monitor_keeps_nothing_of_a_buffer_that_is_filled_again():
    monitor, buffer = edgediag.Monitor(**PUMP), np.empty((1024, 2), np.float32)
    for part in np.split(XZ, len(XZ) // 1024):
        buffer[:] = part
        monitor.push(buffer, RATE_HZ)
    np.testing.assert_array_equal(np.hstack([each.samples for each in monitor.waveform]), XZ.T)


def test_a_monitor_with_no_signal_says_nothing_good():
    monitor = edgediag.Monitor()
    assert (monitor.push([], RATE_HZ), monitor.finish()) == ([], [])
    assert (monitor.status.state, monitor.summary().verdict) == ("learning", "unknown")


def test_the_end_of_the_input_counts_a_fault_or_a_stop_at_once():
    damaged, stopping = edgediag.Monitor(**PUMP), edgediag.Monitor(learn=5)
    damaged.push(signal(2.5, 1800, "outer_race"), RATE_HZ)
    stopping.push(np.r_[signal(8), signal(1, 0)], RATE_HZ)
    assert (damaged.status.state, stopping.status.state) == ("learning", "ok")
    assert [each.finish()[-1].state for each in (damaged, stopping)] == ["warning", "stopped"]
    assert (damaged.finish(), stopping.summary().verdict) == ([], "healthy")


def test_a_speed_from_elsewhere_serves_the_diagnosis():
    monitor = edgediag.Monitor(bearing=6205)
    monitor.tell_speed(1800)
    monitor.push(XZ, RATE_HZ)
    assert (monitor.findings[0].fault, monitor.figures[0].rpm) == ("outer_race", 1800)
    assert "not used" not in monitor.status.message


@pytest.mark.parametrize("step", [37, 8000])
def test_a_stream_too_slow_to_diagnose_is_monitored(step):
    samples = rising(500)
    frames = [Frame(samples[at : at + step], 500, at) for at in range(0, len(samples), step)]
    assert (
        followed(frames[: 4000 // step] or [Frame(samples[:4000], 500, 0)])[1].reason
        == "rate_too_low"
    )
    states, summary = followed(frames)
    assert [(each.t, each.state) for each in states] == [
        (1, "learning"),
        (5, "ok"),
        (12, "warning"),
    ]
    assert (summary.verdict, summary.state, summary.cause) == ("vibration", "warning", "level")


def test_bursts_are_monitored_and_the_state_returns_after_offline():
    items = []
    for number, second in enumerate(np.split(rising(12_000), 16)):
        items += [Frame(second[:1024], 12_000, 1024 * number), Gap(None, BURST_PAUSE)]
    items.insert(-2, Gap(None, "unplugged", offline=True))
    states, _ = followed(items)
    assert [each.state for each in states] == ["learning", "ok", "warning", "offline", "warning"]
    assert states[-2].standing == "warning"


@pytest.mark.parametrize("own_model", [False, True])
def test_only_the_machines_own_network_latches_a_warning(classifier, own_model):
    worn = np.tile(signal_of("inner_race", 10), 62)
    samples = np.r_[signal_of("healthy", 8), worn, signal_of("healthy", 65)]
    limits = {"rise_limits": (80, 90), "rpm": 1800}
    frames = [Frame(samples[:, None], 12_000, 0)]
    states, _ = followed(frames, model=classifier, own_model=own_model, **limits)
    assert "inner_race" in [each.cause for each in states]
    assert states[-1].state == ("warning" if own_model else "ok")


@pytest.mark.parametrize("relearn", [False, True])
def test_a_reset_drops_the_networks_old_votes(classifier, relearn):
    monitor = edgediag.Monitor(model=classifier, rise_limits=(80, 90))
    monitor.push(signal_of("inner_race", 20), 12_000)
    monitor.reset(relearn=relearn)
    assert (monitor.verdict.label, monitor.summary().verdict) == ("unknown", "unknown")
    monitor.push(signal_of("healthy", 5), 12_000)
    monitor.finish()
    assert (monitor.summary().verdict, monitor.alarms) == ("healthy", ())


def test_a_standing_machine_gets_no_class(classifier):
    still = Frame(signal(3, 0, rate_hz=12_000)[:, None], 12_000, 0, units=("g",))
    states, summary = followed([still], model=classifier)
    assert ([each.state for each in states], summary.verdict) == (["stopped"], "unknown")
