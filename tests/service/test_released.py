"""The state folder, configs and names of the first release, which tests/released pins."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

import edgediag as package
from edgediag.cli.service_view import print_event
from edgediag.service.config import PrometheusSection, load_config
from edgediag.service.outputs.modbus import CAUSE_CODES, read_registers
from edgediag.service.outputs.mqtt.topics import Topics, discovery_messages
from edgediag.service.outputs.prometheus import PrometheusOutput
from edgediag.service.records import LEVELS, Event
from edgediag.service.storage.database import Database
from edgediag.service.web import create_app
from edgediag.signal.frames import Frame
from released.signals import FIXTURES, POINTS, Stretch
from support.commands import events
from support.hub import MemoryHub, free_port, point, scrape
from support.service import Plant, load_settings

INTERFACE = json.loads((FIXTURES.parent / "interface.json").read_text())
HISTORY = events((FIXTURES / "service/history.jsonl").read_text())
RAISED_AT = 1750000074.0


@pytest.fixture
def path(tmp_path):
    return shutil.copytree(FIXTURES / "service", tmp_path / "service") / "plant.toml"


def play(plant, name, stretch):
    """The points were handed frames in g, so a sensitivity had been applied already."""
    samples = stretch.samples() * (plant.config.point(name).sensitivity or 1)
    sensor, units = plant.sensors[name], ("g",) * len(stretch.channels)
    for second in np.split(samples, stretch.seconds):
        plant.give(Frame(second, stretch.rate_hz, sensor.position, stretch.channels, units), name)
        sensor.position += len(second)


def more_of(name, seconds, index=-1):
    stretch = POINTS[name].stretches[index]
    return Stretch(**vars(stretch) | {"seconds": seconds, "seed": stretch.seed + 100})


def test_the_history_reads_the_same_before_and_after_its_migration(path, edgediag):
    def assert_whole():
        rows = [
            row
            for table in ([], ["--trends"])
            for row in events(edgediag("history", path, "--json", *table).stdout)
            if row["sequence"] <= 12
        ]
        assert len(rows) == len(HISTORY)
        assert all(old.items() <= new.items() for old, new in zip(HISTORY, rows, strict=True))

    database = Database(path.with_name("state"))
    released = database.path.read_bytes()
    assert_whole()
    assert database.path.read_bytes() == released
    with Plant(None, config=load_config(path)) as plant:
        assert [row.leading.rms for row in plant.hub.trend("mill-level", 3600, 9)][1] == 0.233116
        assert plant.troubles() == {}
    assert database.rows("PRAGMA user_version") == [(3,)]
    assert_whole()
    header = next(csv.reader(edgediag("history", path, "--trends", "--csv").stdout.splitlines()))
    assert header[:10] == INTERFACE["json"]["history"]["trend"][1:]
    for event in (each for each in HISTORY if each.get("waveform")):
        assert len(package.read(path.with_name("state") / event["waveform"]).samples)


def test_a_migration_that_cannot_be_written_leaves_the_file_and_waits(path):
    database = Database(path.with_name("state"))
    with closing(sqlite3.connect(database.path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
        with Plant(None, config=load_config(path)) as plant:
            assert (plant.view("mill-level").standing, len(plant.events())) == ("alarm", 13)
            assert database.rows("PRAGMA user_version") == [(1,)]
            # A try that is still under way would put off the next one.
            plant.service.store.wait()
            reader.rollback()
            plant.wait(6)
            plant.service.store.wait()
            assert database.rows("PRAGMA user_version") == [(3,)]


@pytest.mark.parametrize(("name", "channel"), [("pump-ok", "x"), ("pump-z", "z")])
def test_a_baseline_carries_on_for_its_own_axis(path, name, channel):
    with Plant(None, config=load_config(path)) as plant:
        play(plant, name, more_of(name, 1))
        rises = {each.channel: each.rise_db for each in plant.view(name).axes}
        assert abs(rises.pop(channel)) < 2
        assert set(rises.values()) <= {None}
        play(plant, name, more_of(name, 23 if rises else 2))
        assert plant.view(name).state == "ok"


@pytest.mark.parametrize("suffix", ["", "-renamed"])
@pytest.mark.parametrize("name", ["fan-outer-race", "mill-level"])
def test_a_standing_alarm_carries_on_with_its_start_and_acknowledgement(path, name, suffix):
    config, named, now = load_config(path), name == "fan-outer-race", name + suffix
    points = [replace(each, name=each.name + suffix) for each in config.points]
    for _ in range(2):
        with Plant(None, config=replace(config, points=tuple(points))) as plant:
            play(plant, now, more_of(name, 8))
            view = plant.view(now)
            assert (view.state, view.cause) == ("alarm", POINTS[name].cause)
            assert (view.since, view.acknowledged) == (RAISED_AT, named)
            assert view.leading.rise_db == pytest.approx(19, abs=2)
            assert len(plant.events(state="alarm")) == 2
    with Plant(None, config=replace(config, points=tuple(points))) as plant:
        play(plant, now, more_of(name, 65, index=0))
        assert plant.view(now).state == ("alarm" if named else "ok")


def test_a_released_database_that_was_emptied_is_not_taken_for_a_first_start(path):
    path.with_name("state").joinpath("edgediag.db").write_bytes(b"")
    with Plant(None, config=load_config(path)) as plant:
        play(plant, "mill-level", more_of("mill-level", 25))
        assert plant.view("mill-level").cause == "unreadable"
        assert set(plant.troubles()) == {"database", "baseline"}


def test_the_events_of_run_keep_their_fields(capsys):
    for kind, names in INTERFACE["json"]["run"].items():
        if kind != "check":
            print_event(Event(sequence=1, time=0, point=None, kind=kind), 0)
            assert set(names) <= set(json.loads(capsys.readouterr().out))


def test_a_config_with_every_key_loads():
    config = load_config(FIXTURES / "service/every_key.toml")
    # The certificates that it names are no fixtures.
    assert config.mqtt.files
    loaded = load_settings(
        replace(
            config, mqtt=replace(config.mqtt, **dict.fromkeys(config.mqtt.files), password_env=None)
        )
    )
    assert (loaded["serial"].channel, loaded["serial"].learn) == ("z", 30)
    assert loaded["audio"].machine.zones.limits_mm_s == loaded["file"].machine.zones.limits_mm_s
    assert (loaded["audio"].channel, loaded["audio"].speed_channel) == ("0", "1")
    assert loaded["file"].model.card.window == 256


@pytest.fixture
def hub():
    figures = dict.fromkeys((*LEVELS, "measured"), 1.0)
    hub = MemoryHub(point("POINT", "alarm", "level", standing="alarm", **figures), site="SITE")
    hub.report("disk", "Full.")
    return hub


def test_the_topics_and_their_fields_remain(hub):
    topics, (view,) = Topics("edgediag", "SITE"), hub.points
    messages = [topics.service(hub.overview()), topics.state(view), topics.figures(view)]
    messages += [topics.event(Event(sequence=1, time=0, point=p, kind="")) for p in (None, "POINT")]
    sent = {topics.status: {}} | {topic: json.loads(body) for topic, body in messages}
    assert all(set(names) <= set(sent[topic]) for topic, names in INTERFACE["mqtt"].items())
    assert [each for each, _ in discovery_messages(topics, view)] == INTERFACE["home_assistant"]
    (shown,) = create_app(hub, local_name=None).test_client().get("/overview.json").json["points"]
    for leaf in ("state", "figures"):
        assert set(INTERFACE["mqtt"][topics.of("POINT", leaf)][3:]) <= set(shown)


def test_the_metrics_keep_their_labels(hub):
    with closing(PrometheusOutput(PrometheusSection(port=(port := free_port())), hub)):
        families = text_string_to_metric_families(scrape(port))
    served = {each.name: set(each.labels) for family in families for each in family.samples}
    assert all(served[name] == set(labels) for name, labels in INTERFACE["metrics"].items())


def test_the_registers_keep_their_codes(hub):
    runs = {
        1: "baseline no_baseline new_speed still",
        10: "inner_race outer_race ball cage",
        20: "level impacts velocity",
        30: "not_finite flat clipped ramp sensor_settling pulses",
        40: "stalled starting device silent gaps hung ended error",
    }
    for first, names in runs.items():
        assert all(CAUSE_CODES[name] == code for code, name in enumerate(names.split(), first))
    assert read_registers(hub.overview(), 0, 1) + read_registers(hub.overview(), 100, 3) == [
        1,
        3,
        20,
        3,
    ]
