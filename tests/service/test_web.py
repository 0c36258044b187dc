import csv
import io
import json
import re
import shlex
import socket
from contextlib import ExitStack
from html import unescape
from http.client import HTTPConnection

import pytest
import soundfile
from msgspec.structs import replace

from edgediag.diagnosis.findings import Confidence, Finding, Severity
from edgediag.errors import EdgediagError
from edgediag.monitoring.states import RUNNING_STATES, State
from edgediag.service.config import WebSection
from edgediag.service.web import WebOutput, create_app
from edgediag.service.web.wording import HELD_S, SteadyReasons
from edgediag.signal.frames import Gap
from support.hub import MemoryHub, free_port, last_run, point, trend_row
from support.service import LOUD, PUMP, RATE_HZ, UNPLUGGED, XYZ, Plant

ADDRESSES = ("/", "/point?name=pump", "/overview.json", "/static/page.js", "/events")


def client_of(*points):
    hub = MemoryHub(*points or [point()])
    return hub, create_app(hub, local_name="127.0.0.1").test_client()


def status_of(port, host, bind="127.0.0.1"):
    connection = HTTPConnection(bind, port, timeout=15)
    connection.request("GET", "/", headers={"Host": host})
    status = connection.getresponse().status
    connection.close()
    return status


@pytest.mark.parametrize("address", ADDRESSES)
def test_only_reading_is_allowed_and_nothing_is_stored_or_loaded_from_elsewhere(address):
    _, client = client_of()
    for method in ("GET", "HEAD"):
        with client.open(address, method=method) as response:
            assert response.status_code == 200
            assert response.headers["Cache-Control"] == "no-store"
            policy = response.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy
            assert "unsafe" not in policy
    for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS"):
        response = client.open(address, method=method)
        assert (response.status_code, response.headers["Allow"]) == (405, "GET, HEAD")


def test_on_loopback_only_local_names_are_answered_whatever_their_port():
    port = free_port()
    web = WebOutput(WebSection(port=port), MemoryHub(point()))
    try:
        for host in (f"127.0.0.1:{port}", "localhost:9000", "LOCALHOST", "[::1]:9000"):
            assert status_of(port, host) == 200, host
        for host in (f"other.example:{port}", "localhost.example", "127.0.0.1.example", "[", ""):
            assert status_of(port, host) in (400, 403), host
    finally:
        web.close()


def test_a_shared_page_answers_to_any_name():
    client = create_app(MemoryHub(point()), local_name=None).test_client()
    assert client.get("/", headers={"Host": "pump-house.example:8080"}).status_code == 200


def test_a_taken_port_names_the_key_and_closing_frees_it():
    section, hub = WebSection(port=free_port()), MemoryHub(point())
    web = WebOutput(section, hub)
    with socket.create_connection((section.bind, section.port)):
        with pytest.raises(EdgediagError, match=rf"`port`.*{section.port}: Address already"):
            WebOutput(section, hub)
        web.close()
    web.close()
    again = WebOutput(section, hub)
    assert status_of(section.port, "localhost") == 200
    again.close()


def test_the_json_is_the_overview_and_fails_when_the_monitoring_stalls():
    hub, client = client_of(point('a"b', rms=0.5, kurtosis=float("nan"), last_run=last_run()))
    hub.report("disk", "The disk is full.")
    overview = json.loads(client.get("/overview.json").text, parse_constant=pytest.fail)
    (only,) = overview["points"]
    assert (overview["site"], overview["troubles"]) == ("plant", {"disk": "The disk is full."})
    assert (only["name"], only["rms"], only["kurtosis"]) == ('a"b', 0.5, None)
    assert (only["channel"], only["axes"][0]["rms"], only["findings"]) == ("x", 0.5, [])
    assert "last_run" not in only
    hub.stalled = True
    response = client.get("/overview.json")
    assert (response.status_code, response.json["stalled"]) == (503, True)


@pytest.mark.parametrize("state", State)
@pytest.mark.parametrize("verdict", ["unknown", "healthy"])
def test_a_bearing_is_called_sound_only_if_it_runs_and_was_found_so(state, verdict):
    _, client = client_of(point(state=state, verdict=verdict, cleared=verdict == "healthy"))
    sound = verdict == "healthy" and state not in ("stopped", "sensor_fault", "offline")
    for address in ADDRESSES[:2]:
        page = client.get(address).text
        assert ("No fault found" in page) == sound
        assert ("could not be ruled out" in page) == (state in RUNNING_STATES and not sound)


def test_a_wrong_address_is_explained():
    _, client = client_of()
    gone, span = client.get("/point?name=fan"), client.get("/point?name=pump&span=ever")
    assert (gone.status_code, span.status_code) == (404, 400)
    assert "No point of this name" in gone.text
    assert "hour, day, week, month" in span.text
    for address in ("/waveform?event=1", "/waveform?event=../x", "/history.csv?name=fan"):
        assert client.get(address).status_code == 404
    assert client.get(f"/events?before={10**30}").status_code == 200


def test_a_hundred_idle_connections_do_not_block_the_page():
    section = WebSection(port=free_port())
    with ExitStack() as stack:
        stack.callback(WebOutput(section, MemoryHub(point())).close)
        for _ in range(150):
            stack.enter_context(socket.create_connection((section.bind, section.port)))
        # It gives up sooner than the server would drop the idle ones.
        assert status_of(section.port, "localhost") == 200


def page_of(plant, address="/point?name=pump"):
    with create_app(plant.hub, local_name="localhost").test_client().get(address) as response:
        assert response.status_code == 200
        return response.data if "waveform" in address else response.text


def link_to(text, page):
    return "/" + unescape(re.search(f'href="([^"]*)">{text}', page)[1])


def test_a_point_in_alarm_gives_its_waveform_and_every_axis_history_with_units(tmp_path):
    with Plant(tmp_path, keys=PUMP) as plant:
        plant.play(8, channels=XYZ)
        plant.wait(60)
        plant.command("flush")
        plant.play(14, LOUD, channels=XYZ)
        plant.wait(60)
        page = page_of(plant)
        samples, rate_hz = soundfile.read(io.BytesIO(page_of(plant, link_to("Waveform of", page))))
        rows = list(csv.DictReader(page_of(plant, link_to("History", page)).splitlines()))
    assert (samples.shape[1], rate_hz) == (3, RATE_HZ)
    expected = [(state, name, "g") for state in ("ok", "alarm") for name in XYZ]
    assert [(row["state"], row["channel"], row["unit"]) for row in rows] == expected


def test_only_one_history_is_written_at_a_time():
    hub, client = client_of()
    hub.trends["pump"] = [trend_row(1.7e9, rms=1)]
    with client.get("/history.csv?name=pump"):
        assert client.get("/history.csv?name=pump").status_code == 503
    with client.get("/history.csv?name=pump") as again:
        assert again.status_code == 200


def test_a_points_events_are_paged_to_the_first_whether_stored_or_waiting(tmp_path):
    with Plant(tmp_path, "pump", "fan") as plant:
        for number in range(1200):
            name = "fan" if number > 150 or number % 2 else "pump"
            plant.service._log.add("state", f"Event {number}.", point=name, state="ok")
            if number == 100:
                plant.command("flush")
        plant.wait(1)
        pages = [page_of(plant)]
        while "Older events" in pages[-1]:
            pages.append(page_of(plant, link_to("Older events", pages[-1])))
    assert re.findall(r"Event (\d+)", "".join(pages)) == [str(n) for n in range(150, -1, -2)]


@pytest.mark.parametrize(("gain", "state"), [(1, "ok"), (LOUD, "alarm")])
def test_a_minute_unplugged_is_a_break_in_the_trend(tmp_path, gain, state):
    with Plant(tmp_path) as plant:
        plant.play(8)
        for unplugged in (False, False, True, False):
            plant.play(6, gain)
            if unplugged:
                plant.give(UNPLUGGED)
            plant.wait(55)
        plant.play(6, gain)
        assert {row.state for row in plant.hub.trend("pump", 3600, 9)} == {state}
        page = page_of(plant)
    assert page.count('<rect class="offline"') == 1
    assert page.count(f'<rect class="{state}"') == 2
    # The minute in which it began is a lone dot between two lines.
    assert re.search(r'RMS \(g\)</h3>.*? d="(.*?)"', page, re.DOTALL)[1].count("M") == 3


def test_an_offline_point_keeps_its_last_spectra_and_levels_and_says_why_plainly(tmp_path):
    with Plant(tmp_path, keys=PUMP) as plant:
        plant.play(8)
        plant.give(Gap(None, "/dev/pts/3 was closed at its other end.", offline=True))
        page = page_of(plant)
    for part in ("Last levels", "Envelope spectrum", "Velocity (mm/s RMS)", "outer race (BPFO)"):
        assert part in page
    assert re.search(r"<b>0\.0\d+ g</b>", page)
    assert "The sensor cannot be reached. /dev/pts/3 was closed" in page


def test_a_new_unit_and_a_reset_are_marked_and_old_readings_keep_their_unit(tmp_path):
    def minutes(plant, count):
        for _ in range(count):
            plant.play(8)
            plant.wait(53)

    with Plant(tmp_path) as plant:
        minutes(plant, 2)
        ended = plant.epoch + plant.now
    again = Plant(tmp_path, keys={"unit": "m/s2"})
    again.epoch = ended
    with again as plant:
        minutes(plant, 3)
        plant.command("reset")
        minutes(plant, 2)
        page = page_of(plant)
    assert re.findall(r"<h3>RMS \((.*?)\)", page) == ["g", plant.view().leading.unit]
    assert re.findall("marked “(.*?)”", page) == ["unit", "reset"]


def test_reasons_hold_still_until_something_happens():
    damage, steady = Finding(fault="ball", severity=Severity.EARLY), SteadyReasons()
    doubt = Finding(fault="cage", confidence=Confidence.SUSPECTED)

    def shown(time, message, *findings):
        view = point(state="warning", standing="warning", message=message, findings=findings)
        (only,) = steady.shown(replace(MemoryHub(view).overview(), time=time))
        return only.message, len(only.findings)

    assert shown(0, "2.6 times.", damage) == ("2.6 times.", 1)
    assert shown(2, "2.7 times.", damage, doubt) == ("2.6 times.", 1)
    assert shown(4, "5 times.", replace(damage, severity=Severity.ADVANCED)) == ("5 times.", 1)
    assert (
        shown(4 + HELD_S, "6 times.", replace(damage, severity=Severity.ADVANCED))[0] == "6 times."
    )


def test_a_part_has_one_name_all_over_the_page():
    findings = (Finding(fault="ball", part="6205"),)
    raised = {"standing": "warning", "findings": findings, "last_run": last_run("ball")}
    hub, client = client_of(point(state="warning", cause="ball", **raised))
    hub.add_event(state="warning", cause="ball")
    page = client.get("/point?name=pump").text.lower()
    assert page.count("rolling element") >= 3
    assert "ball" not in page


@pytest.mark.parametrize("name", ["pump", "it's $(x) `y`", "-x"])
def test_the_command_that_acknowledges_can_be_pasted(name):
    _, client = client_of(point(name, "alarm", standing="alarm"))
    page = client.get("/point", query_string={"name": name}).text
    words = shlex.split(unescape(re.search("<code>(.*?)</code>", page)[1]))
    assert words == ["edgediag", "acknowledge", "CONFIG", *["--"] * name.startswith("-"), name]
