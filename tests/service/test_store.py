import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from edgediag.errors import DataError, EdgediagError
from edgediag.service.records import Event, TrendRow
from edgediag.service.store import ledger as ledgers
from edgediag.service.store.database import Database
from edgediag.service.store.ledger import Ledger
from edgediag.service.store.pruning import Pruner
from support.requirements import require
from support.service import LOUD, Plant

SUPPORT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}


def add(ledger, standing=None, message="", waveform=None):
    fields = {"standing": standing, "message": message, "waveform": waveform}
    event = Event(sequence=ledger.sequence + 1, time=0, point="pump", kind="state", **fields)
    ledger.add_event(event, durable=False)


def test_an_alarm_is_on_the_disk_before_it_is_told_and_the_rest_is_batched(tmp_path):
    stored = {}

    def listener(event, _):
        ledger = Ledger(tmp_path)
        memory = json.loads(json.loads(ledger.records.get("pump", '{"memory": "{}"}'))["memory"])
        stored[event.state] = (event in ledger.recent_events(5), memory.get("alarm", {}))

    with Plant(tmp_path, listener=listener) as plant:
        plant.raise_alarm()
    assert not stored["learning"][0]
    assert stored["alarm"][0]
    assert stored["alarm"][1]["severity"] == 2


def test_undelivered_events_outlast_a_restart(tmp_path):
    with Plant(tmp_path) as plant:
        plant.raise_alarm()
        started, *rest = plant.hub.undelivered("mqtt", 100)
        plant.hub.confirm("mqtt", started.sequence)
    with Plant(tmp_path) as plant:
        assert plant.hub.undelivered("mqtt", 100)[:-1] == rest
        assert [event.kind for event in plant.hub.undelivered("new", 100)] == ["started"]
        assert plant.view().standing == "alarm"


def test_two_services_cannot_share_a_folder(tmp_path):
    with Plant(tmp_path), pytest.raises(EdgediagError, match="Another edgediag"):
        Plant(tmp_path).__enter__()


def test_a_newer_schema_is_refused_untouched(tmp_path):
    path = tmp_path / "edgediag.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    with pytest.raises(DataError, match="schema version 2"):
        Plant(tmp_path).__enter__()
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize(("table", "state"), [(None, "learning"), ("trends", "ok")])
def test_a_damaged_database_is_set_aside_with_what_can_be_rescued(tmp_path, table, state):
    with Plant(tmp_path) as plant:
        plant.play(6)
    path = tmp_path / "edgediag.db"
    pages = Database(tmp_path).rows("SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    start, damaged = 4096 * (pages[0][0] - 1) if table else 0, bytearray(path.read_bytes())
    damaged[start : start + 4096] = b"\xff" * 4096
    path.write_bytes(damaged)
    with Plant(tmp_path) as plant:
        plant.play(1)
        assert plant.view().state == state
        assert "edgediag.db.damaged-1" in plant.events(cause="database")[0].message
    assert (tmp_path / "edgediag.db.damaged-1").read_bytes() == damaged
    Database(tmp_path).check()


def test_damage_under_a_running_service_loses_no_baseline(tmp_path):
    with Plant(tmp_path) as plant:
        plant.play(6)
        (tmp_path / "edgediag.db").write_bytes(b"\xff" * 8192)
        plant.play(5, LOUD)
        assert list(plant.hub.overview().troubles) == ["database"]
    with Plant(tmp_path) as plant:
        plant.play(11)
        assert plant.view().state == "ok"
        assert plant.events(state="alarm")


def test_a_damaged_baseline_is_reported(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.records["pump"] = '{"memory": "nonsense"}'
    ledger.commit()
    with Plant(tmp_path) as plant:
        assert plant.events(point="pump", kind="reset", cause="unreadable")


def test_waiting_rows_are_bounded_and_alarms_go_last(tmp_path):
    ledger = Ledger(tmp_path / "unwritable")
    add(ledger, "alarm")
    for _ in range(ledgers.MAX_WAITING_EVENTS + 9):
        add(ledger)
    for number in range(ledgers.MAX_WAITING_TRENDS + 5):
        ledger.add_trend("pump", TrendRow(time=number, state="ok"))
    assert not ledger.commit()
    events = ledger.recent_events(10**6)
    assert (len(events), events[-1].standing) == (ledgers.MAX_WAITING_EVENTS, "alarm")
    assert len(ledger.trend("pump", 10**6)) == ledgers.MAX_WAITING_TRENDS
    assert ledger.dropped == 15


def test_pruning_takes_trends_then_waveforms_then_delivered_events(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.records["pump"] = "baseline"
    (tmp_path / "waveforms").mkdir()
    waveform = tmp_path / "waveforms/00000001-pump-alarm.wav"
    waveform.write_bytes(bytes(200_000))
    add(ledger, "alarm", waveform="waveforms/00000001-pump-alarm.wav")
    add(ledger, "alarm")
    for number in range(1500):
        add(ledger, message="x" * 100)
        for _ in range(10):
            ledger.add_trend("pump", TrendRow(time=number, state="ok", rms=0.1, peak=0.3))
    ledger.commit()

    def prune(cap_bytes):
        pruner = Pruner(ledger.database, cap_bytes)
        while pruner.step(delivered=1):
            pass
        return sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())

    assert prune(800_000) <= 800_000
    assert 0 < ledger.trend("pump", 10**6)[0].time < 1499
    assert waveform.exists()
    assert prune(350_000) <= 350_000
    assert not waveform.exists()
    assert ledger.recent_events(10**6)[-1].waveform is None
    assert len(ledger.recent_events(10**6)) == 1502
    prune(1)
    assert [event.sequence for event in ledger.recent_events(10)] == [2]
    assert Ledger(tmp_path).records == {"pump": "baseline"}


def test_the_service_keeps_to_its_cap(tmp_path):
    (tmp_path / "waveforms").mkdir()
    for number in range(1, 6):
        (tmp_path / f"waveforms/{number:08}-pump-alarm.wav").write_bytes(bytes(400_000))
    with Plant(tmp_path, max_storage_mb=1) as plant:
        plant.play(6)
    assert sorted(path.name[7] for path in tmp_path.glob("waveforms/*")) == ["4", "5"]


def test_a_full_disk_stops_nothing_and_loses_no_alarm(tmp_path):
    """On a small tmpfs where one may be mounted, and otherwise under a limit on file size."""
    command = [sys.executable, "-m", "support.full_disk", tmp_path]
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none "$0" && "$@"']
    trial = shutil.which("unshare") and subprocess.run([*mounting, tmp_path, "true"])
    if trial and not trial.returncode:
        command = [*mounting, tmp_path, *command, "tmpfs"]
    done = subprocess.run(command, env=SUPPORT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "first start": ["ok", ["disk"]],
        "restart": ["ok", ["disk"]],
        "loud": ["alarm", ["disk"]],
        "offered to outputs": ["alarm"],
        "stored while full": [],
        "freed": ["alarm", []],
        "stored": ["alarm"],
        "disk events": ["trouble", "recovered"],
    }


def test_fifty_kills_lose_no_baseline_and_no_announced_alarm(tmp_path):
    require(hasattr(os, "fork"), "fork")
    command = [sys.executable, "-m", "support.killer", tmp_path, "50"]
    done = subprocess.run(command, env=SUPPORT, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
    announced, numbers, baselines, restarts, last = set(), [], set(), 0, None
    for line in map(json.loads, done.stdout.splitlines()):
        if "stored" not in line:
            numbers.append(line["sequence"])
            announced |= {line["sequence"]} if line["state"] == "alarm" else set()
            last = line if line["state"] else last
            continue
        restarts += 1
        assert announced <= set(line["stored"])
        assert line["troubles"] == {}
        # The kill may fall between committing a change and announcing it.
        if last and not line["last_standing_change"] > last["sequence"]:
            assert line["standing"] == last["standing"]
        baselines.add(line["baseline"])
    assert restarts >= 30
    assert len(announced) >= 10
    assert numbers == sorted(set(numbers))
    (baseline,) = baselines
    assert json.loads(baseline)[0]["top_db"]
