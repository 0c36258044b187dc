"""What the status page once showed wrongly."""

import re
import shlex
from html import unescape
from urllib.parse import unquote

from edgediag.diagnosis.findings import Finding
from edgediag.monitoring.alarms import NOT_NOW
from edgediag.service.records import Event
from edgediag.service.web import create_app, wording
from edgediag.service.web.charts import trend_charts
from support.hub import point, trend_row
from support.service import PUMP, RATE_HZ, UNPLUGGED, XYZ, Plant, write_config


def page_of(plant, address):
    return create_app(plant.hub, local_name="localhost").test_client().get(address)


def test_each_figure_stands_under_its_own_axis_and_the_overview_has_the_worst(tmp_path):
    with Plant(tmp_path, keys=PUMP) as plant:
        plant.play(10, channels=XYZ)
        plant.play(14, (0.5, 1, 20), channels=XYZ, fault=("outer_race", "healthy", "healthy"))
        view, overview = plant.view(), page_of(plant, "/").text
    said = dict(re.findall(r"On (\w): (.*?)(?=On \w:|$)", view.message))
    assert set(said) == {"x", "z"}
    assert "times" not in said["x"]
    assert 18 < float(re.search(r"([\d.]+) times", said["z"])[1]) < 23
    assert re.findall(r'class="(?:axis|speed)">([\w,]+)', overview) == ["z", "1,800"]


def test_a_service_that_is_behind_shows_no_fresh_ok(tmp_path):
    with Plant(tmp_path) as plant:
        plant.play(10)
        plant.sensors["pump"].waited_s = 140
        plant.play(2)
        assert (plant.view().state, plant.view().cause) == ("learning", "lag")
        assert plant.hub.overview().time - plant.view().measured >= 140
        plant.sensors["pump"].waited_s = 0
        plant.play(2)
        assert plant.view().state == "ok"


def test_after_a_repair_the_evidence_is_of_before_and_the_command_can_be_pasted(
    tmp_path, brisk_alarms
):
    (folder := tmp_path / "it's here").mkdir()
    path = write_config(folder, {"name": "-pump 1", "port": "a", "learn": 5, **PUMP})
    with Plant(None, path=path) as plant:
        plant.play(10)
        plant.play(30, fault="outer_race")
        assert NOT_NOW not in plant.view().findings[0].evidence
        plant.play(20)
        assert (plant.view().standing, plant.view().findings[0].evidence[0]) == ("alarm", NOT_NOW)
        assert not re.search(r"\d", plant.view().message)
        shown = page_of(plant, "/point?name=-pump+1").text
    commands = [shlex.split(unescape(each)) for each in re.findall("<code>(.*?)</code>", shown)]
    assert commands[1] == ["edgediag", "reset", str(path), "--", "-pump 1"]


def test_offline_keeps_its_last_whole_levels_and_is_counted_under_an_alarm(tmp_path):
    with Plant(tmp_path, keys=PUMP) as plant:
        plant.raise_alarm()
        plant.give(next(plant.sensors["pump"].frame(10).pieces(RATE_HZ // 3)))
        plant.give(UNPLUGGED)
        assert plant.view().last_run.axes[0].velocity_mm_s > 1
        shown = wording.SteadyReasons().shown(plant.hub.overview())
    assert wording.tally([shown]) == [("alarm", 1), ("offline", 1)]


def test_a_name_in_cyrillic_is_kept_in_downloads(tmp_path):
    name = "Двигатель 1"
    with Plant(tmp_path, name) as plant:
        plant.raise_alarm()
        sequence = next(each.sequence for each in plant.events() if each.waveform)
        for address in (f"/history.csv?name={name}", f"/waveform?event={sequence}"):
            with page_of(plant, address) as response:
                assert "Двигатель_1" in unquote(response.headers["Content-Disposition"])


def runs_of(chart):
    """Where each piece of the first line starts and ends."""
    pieces = chart.curves[0].lines[0].split("M")[1:]
    places = ([float(x) for x in re.findall(r"([\d.]+),", each)] for each in pieces)
    return [(round(each[0]), round(each[-1])) for each in places]


def test_a_short_stop_of_the_service_breaks_the_line():
    rows = [trend_row(time, rms=1) for time in (0, 60, 70, 150)]
    now = point(rms=1)
    assert runs_of(trend_charts(rows, [], now, 200, 3600)) == [(0, 100)]
    assert runs_of(trend_charts(rows, [], now, 200, 3600, [90])) == [(0, 35), (45, 100)]


def test_a_short_stretch_between_outages_has_its_length():
    states = {70: "offline", 80: "ok", 130: "offline", 140: "ok"}
    events = [
        Event(sequence=time, time=time, point="pump", kind="state", state=state)
        for time, state in reversed(states.items())
    ]
    rows = [trend_row(time, rms=1) for time in (0, 60, 120, 180)]
    assert runs_of(trend_charts(rows, events, point(rms=1), 200, 3600)) == [
        (0, 35),
        (40, 65),
        (70, 100),
    ]


def test_the_time_to_act_is_drawn_ahead_of_the_present():
    rows = [trend_row(time, rms=1) for time in range(0, 3600, 60)]
    failing = point(state="alarm", rms=1, findings=(Finding(fault="ball", act_within_s=400),))
    chart = trend_charts(rows, [], failing, 3600, 86400)
    assert (chart.act_by, chart.deadline, runs_of(chart)) == (4000, 100, [(0, 90)])
    assert trend_charts(rows, [], point(rms=1), 3600, 86400).deadline is None
