import threading

import pytest

import edgediag as package
from edgediag.service import feed
from edgediag.signal.frames import Gap
from support.commands import events
from support.hub import eventually
from support.service import LOUD, RATE_HZ, Plant, Sensor


def test_a_point_learns_warns_and_has_a_trend(tmp_path):
    with Plant(tmp_path, keys={"rpm": 1800, "bearing": 6205}) as plant:
        assert (plant.view().state, plant.view().cause) == ("offline", "starting")
        plant.play(70)
        view = plant.view()
        assert (view.state, view.unit, view.rpm, view.samples) == ("ok", "g", 1800, 70 * RATE_HZ)
        assert view.envelope.faults_hz["outer_race"] == pytest.approx(107.5, rel=0.01)
        plant.play(51, LOUD)
        assert [event.state for event in plant.events(kind="state")] == ["learning", "ok", "alarm"]
        calm, loud = plant.hub.trend("pump", 3600, 100)
        assert (calm.state, loud.state) == ("ok", "alarm")
        assert loud.rms == pytest.approx(LOUD * calm.rms, rel=0.01)
        assert plant.hub.trend("pump", 3600, 1) == [loud]


class Hanging(Sensor):
    def __init__(self):
        super().__init__()
        self.released = threading.Event()

    def poll(self, timeout_s=0):
        self.released.wait()
        return super().poll()


def test_failing_points_go_offline_alone_and_come_back(tmp_path):
    hanging = Hanging()
    with Plant(tmp_path, "pump", "hung", "raises", "garbled", sources={"hung": hanging}) as plant:
        plant.give(ZeroDivisionError("a driver's bug"), "raises")
        plant.play(1, name="garbled", channels=())
        plant.play(12)
        assert [(each.state, each.cause) for each in plant.hub.overview().points] == [
            ("ok", "baseline"),
            ("offline", "silent"),
            ("offline", "error"),
            ("offline", "error"),
        ]
        assert "a driver's bug" in plant.view("raises").message
        hanging.released.set()
        for name in ("hung", "raises", "garbled"):
            plant.play(1, name=name)
            assert plant.view(name).state == "learning"


def test_a_source_that_hangs_is_opened_again(tmp_path, monkeypatch):
    opened = [Sensor(), hanging := Hanging()]
    opened[0].items.put(opened[0].frame())
    monkeypatch.setattr(feed, "Source", lambda *_, **__: opened.pop())
    monkeypatch.setattr(feed, "HUNG_S", 1)
    with Plant(tmp_path, sources={"pump": None}) as plant:
        eventually(lambda: plant.service.step() and plant.events(state="learning"))
        assert plant.events(state="offline", cause="hung")
        hanging.released.set()


def test_an_alarm_stands_through_an_outage_with_no_stale_figures(tmp_path):
    with Plant(tmp_path) as plant:
        plant.raise_alarm()
        plant.give(Gap(100, "lost"))
        plant.give(Gap(None, "It was unplugged.", offline=True))
        view = plant.view()
        assert (view.state, view.standing, view.message) == (
            "offline",
            "alarm",
            "It was unplugged.",
        )
        assert (view.rms, view.verdict, view.lost_samples) == (None, "unknown", 100)


def test_the_waveform_holds_before_and_after_under_a_safe_name(tmp_path, edgediag):
    with Plant(tmp_path, "=../<script>'a\"+#%\n") as plant:
        plant.raise_alarm()
        plant.play(10, LOUD)
        (alarm,) = plant.events(state="alarm")
    assert alarm.waveform == f"waveforms/{alarm.sequence:08}-script-a-alarm.wav"
    recording = package.read(tmp_path / alarm.waveform)
    levels = recording.samples.reshape(-1, RATE_HZ).std(axis=1)
    assert (levels / levels[0]).round().tolist() == [1] * 4 + [LOUD] * 8
    assert recording.units == ("g",)
    assert events(edgediag("analyze", alarm.waveform, "--json").stdout)[-1]["velocity_mm_s"] > 0
    assert not [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o007]


@pytest.mark.parametrize(
    ("keys", "signal", "word"),
    [
        ({"port": "other"}, {}, "source"),
        ({"sensitivity": 2}, {}, "sensitivity"),
        ({"rpm": 3000}, {}, "rpm"),
        ({}, {"units": ("m/s2",)}, "unit"),
        ({}, {"rate_hz": RATE_HZ / 2}, "rate"),
        ({}, {"channels": ("z",)}, "channel"),
    ],
)
def test_a_baseline_is_put_away_while_the_signal_differs(tmp_path, keys, signal, word):
    with Plant(tmp_path, keys={"rpm": 1800}) as plant:
        plant.play(6)
    with Plant(tmp_path, keys={"rpm": 1800} | keys) as plant:
        plant.play(1, **signal)
        assert plant.view().state == "learning"
        assert f"{word} from" in plant.events(cause="signal_changed")[0].message
    with Plant(tmp_path, keys={"rpm": 1800}) as plant:
        plant.play(1)
        assert plant.view().state == "ok"


def test_a_baseline_outlasts_changes_that_leave_it_valid(tmp_path):
    with Plant(tmp_path) as plant:
        plant.play(6)
    with Plant(tmp_path, keys={"channel": "x", "rpm": 1800, "bearing": 6205}) as plant:
        plant.play(1, rate_hz=RATE_HZ - 20)
        assert plant.view().state == "ok"
        assert not plant.events(kind="reset")


def test_flapping_is_rationed_but_a_shown_alarm_is_always_announced(tmp_path):
    with Plant(tmp_path) as plant:
        plant.play(8)
        for _ in range(20):
            plant.play(5, LOUD)
            assert plant.view().state == plant.events(kind="state")[-1].state == "alarm"
            plant.play(12)
            assert plant.view().state == "ok"
        assert len(plant.events(kind="state")) <= 16
        assert len(list(tmp_path.glob("waveforms/*"))) == 3
        plant.wait(3600)
        last = plant.events(kind="state")[-1]
        assert last.standing is None
        assert "not listed" in last.message


def test_a_flapping_trouble_is_rationed(tmp_path):
    with Plant(tmp_path) as plant:
        for number in range(100):
            plant.hub.report("mqtt", None if number % 2 else "The broker is down.")
            plant.wait(1)
        assert [event.kind for event in plant.events(cause="mqtt")] == ["trouble", "recovered"] * 5


def test_a_clock_that_jumps_back_is_reported_and_disturbs_nothing(tmp_path):
    with Plant(tmp_path) as plant:
        plant.play(8)
        plant.epoch -= 86_400
        plant.play(5, LOUD)
        assert plant.hub.overview().troubles == {"clock": "The clock jumped back by 86,400 s."}
        *_, ok, jump, alarm = plant.events()
        assert (ok.state, jump.cause, alarm.state) == ("ok", "clock", "alarm")
        assert alarm.time < ok.time
        plant.wait(700)
        assert plant.hub.overview().troubles == {}
    restarted = Plant(tmp_path)
    restarted.epoch = 0
    with restarted:
        restarted.wait(1)
        assert "jumped back" in restarted.hub.overview().troubles["clock"]
