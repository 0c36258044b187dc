import inspect
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgediag.cli.groups import source_options
from edgediag.errors import EdgediagError, UsageError
from edgediag.host.sample import SAMPLE_MODEL
from edgediag.pipeline.settings import MACHINE_SETTINGS, Settings
from edgediag.service.config import SPEED_TABLES, Config, MqttSection, PointSection, load_config
from edgediag.service.loading import check_start
from support.service import Plant, load_settings, write_config

POINT = '[[point]]\nname = "pump"\nport = "/dev/ttyACM0"\n'
FAN = POINT.replace("pump", "fan")


def load(folder, text):
    path = folder / "plant.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path)


def test_the_smallest_config_has_defaults_and_no_outputs(tmp_path):
    config = load(tmp_path, POINT)
    assert config.state_dir == Path("/var/lib/edgediag")
    assert config.site
    assert config.points[0].settings().commissioning_hours == 24
    assert (config.mqtt, config.prometheus, config.modbus, config.web) == (None,) * 4


def test_a_point_takes_the_keywords_of_a_source_and_of_a_monitor():
    keywords = {*inspect.signature(source_options).parameters, *(f.name for f in fields(Settings))}
    assert set(PointSection.__struct_fields__) == keywords | MACHINE_SETTINGS | {*SPEED_TABLES}


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[2] / "docs/service.md").read_text()
    for section in (Config, PointSection, MqttSection, *SPEED_TABLES.values()):
        keys = section.__struct_encode_fields__
        assert not [key for key in keys if not re.search(rf"`\[*{key}\]*`", manual)]


def test_a_config_saved_on_windows_reads_the_same(tmp_path):
    windows = POINT.replace("\n", "\r\n").encode("utf-8-sig")
    assert load(tmp_path, windows) == load(tmp_path, POINT)


def test_paths_are_relative_to_the_config(tmp_path):
    point = {"name": "a", "file": "a.wav", "model": "m.onnx"}
    config = load_config(write_config(tmp_path, point, rest='[mqtt]\nhost="h"\nca_file="ca.pem"'))
    assert config.state_dir == tmp_path / "state"
    assert (config.points[0].file, config.points[0].model) == (
        tmp_path / "a.wav",
        tmp_path / "m.onnx",
    )
    assert config.mqtt.ca_file == str(tmp_path / "ca.pem")


@pytest.mark.parametrize(
    ("bare", "quoted"),
    [
        ("bearing = 6205", 'bearing = "6205"'),
        ("orders = [3.585, 5.415, 2.357, 0.398]", 'orders = "3.585,5.415,2.357,0.398"'),
        ("geometry = [9, 7.94, 39.04]", 'geometry = "9,7.94,39.04"'),
    ],
)
def test_a_bearing_may_be_numbers_or_text(tmp_path, bare, quoted):
    one, other = (load(tmp_path, f"{POINT}rpm = 1480\n{key}").points[0] for key in (bare, quoted))
    assert one.settings().machine.bearings
    assert one.settings().machine.bearings == other.settings().machine.bearings


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (POINT + "bearnig = 6205", ["'pump'", "`bearnig`", "Did you mean `bearing`?"]),
        (POINT + "RPM = 1480", ["Did you mean `rpm`?"]),
        (POINT + 'state_dir = "s"', ["`state_dir`", "above the first heading"]),
        (POINT + "[mqt]", ["Did you mean `mqtt`?"]),
        (POINT + "[web]\nprot = 80", ["[web]", "Did you mean `port`?"]),
        (POINT + "[web]\nport = 0", ["[web]", "`port`", ">= 1"]),
        (POINT + "[mqtt]", ["[mqtt]", "`host` is missing"]),
        (POINT + 'rpm = "fast"', ["'pump'", "`rpm`", "a number"]),
        (POINT + "rpm = 0", ["'pump'", "`rpm`"]),
        (POINT + "rate = nan", ["'pump'", "`rate`"]),
        (POINT + "rpm = 9\nrpm_range = [9, 99]", ["'pump'", "`rpm`, `rpm_range`"]),
        (POINT + "rise_limits = [9, 3]", ["'pump'", "`rise_limits`"]),
        (POINT + "teeth = [20, 1]", ["'pump'", "`teeth`"]),
        (POINT + 'directions = {x = "up"}', ["'pump'", "`directions`"]),
        (POINT + "commissioning_hours = -1", ["'pump'", "`commissioning_hours`"]),
        (POINT + "own_model = true", ["'pump'", "`own_model`, `model`"]),
        (POINT + 'machine = "mixer"', ["'pump'", "`machine`"]),
        (POINT + "channel = []", ["'pump'", "`channel`"]),
        (POINT + "geometry = [2, 7, 39]", ["'pump'", "`geometry`"]),
        (POINT + "rpm = 1480\nbearing = 1", ["'pump'", "`bearing`"]),
        (POINT + "rpm_range = [900]", ["'pump'", "`rpm_range`"]),
        (POINT + 'unit = "furlong"', ["'pump'", "`unit`"]),
        (POINT + 'audio = "usb"', ["'pump'", "`port`, `audio`, `iio`, `spi`, `file`"]),
        (POINT + "model = 3", ["'pump'", "`model`"]),
        ('[[point]]\nport = "x"', ["point 1", "`name` is missing"]),
        (POINT + POINT.replace("ACM0", "ACM1"), ["'pump'", "same `name`"]),
        (POINT + FAN, ["'pump' and 'fan'", "same `port`"]),
        (f'{POINT}channel = "x,y"\n{FAN}channel = ["Y"]', ["same `port`", "`channel` of its own"]),
        (f"{POINT}channel = 0\nbaud = 9600\n{FAN}channel = 1\nbaud = 300", ["differ in `baud`"]),
        ('[point]\nname = "a"', ["[[point]]"]),
        ("", ["[[point]]"]),
        ("name = ", ["not valid TOML"]),
        (POINT.encode("utf-16"), ["UTF-8"]),
        ("#" * (2 << 20), ["1 MB"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_an_error_names_the_key_and_no_option(tmp_path, text, words):
    with pytest.raises(UsageError) as raised:
        load(tmp_path, text)
    assert [each for each in words if each not in str(raised.value)] == []
    assert " --" not in str(raised.value)


@given(
    st.dictionaries(
        st.sampled_from(PointSection.__struct_fields__),
        st.recursive(
            st.integers(-5, 7000) | st.floats(-1e300, 1e300) | st.booleans() | st.text(max_size=8),
            lambda values: st.lists(values, max_size=4),
            max_leaves=4,
        ),
        max_size=2,
    )
)
def test_any_value_loads_or_is_explained(tmp_path_factory, keys):
    point = {"name": "a", "port": "/dev/x", "rpm": 1480} | keys
    path = write_config(tmp_path_factory.mktemp("config"), point)
    try:
        outcome = load_config(path).points[0].name
    except UsageError as error:
        outcome = str(error)
    assert outcome == point["name"] or outcome.startswith(str(path))


def test_points_share_a_model_and_without_one_have_none(tmp_path):
    shutil.copy(SAMPLE_MODEL, tmp_path / "m.onnx")
    points = [{"name": name, "port": name, "model": "m.onnx"} for name in "ab"]
    loaded = load_settings(load_config(write_config(tmp_path, *points, {"name": "c", "port": "c"})))
    assert loaded["a"].model.card
    assert (loaded["b"].model, loaded["c"].model) == (loaded["a"].model, None)


def test_a_description_lies_beside_the_config_and_a_points_own_keys_go_before_it(tmp_path):
    path = write_config(tmp_path, {"name": "a", "port": "a", "machine": "p.toml", "rpm": 1200})
    config = load_config(path)  # `history` and `reset` work without the file.
    (tmp_path / "p.toml").write_text('name = "Pump 1"\nrpm = 1480\nvanes = 7')
    machine = load_settings(config)["a"].machine
    assert (machine.name, machine.rpm, machine.impellers[0].count) == ("Pump 1", 1200, 7)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('machine = "none.toml"', "point 'pump': `machine`: Cannot read"),
        ('machine = "bad.toml"', "`machine`: .*bad.toml: There is no key `rmp`"),
        ('machine = "p.toml"\n[[point]]\nname = "b"\nport = "b"\nmachine = "q.toml"', "both"),
        ('[web]\nbind = "127.0..1"', "bind"),
        ('[mqtt]\nhost = "::1"\nprefix = "a/#"', "mqtt.prefix"),
        ("# state_dir is a file", "state folder"),
        ("# a later schema", "schema version 9"),
    ],
)
def test_check_refuses_what_a_start_would(tmp_path, keys, words):
    for name, text in {"bad": "rmp = 1", "p": 'name = "P"', "q": 'name = "P"'}.items():
        (tmp_path / f"{name}.toml").write_text(text)
    if "is a file" in keys:
        (tmp_path / "state").touch()
    if "schema" in keys:
        (tmp_path / "state").mkdir()
        with closing(sqlite3.connect(tmp_path / "state/edgediag.db")) as connection:
            connection.execute("PRAGMA user_version = 9")
    config = load(tmp_path, f'state_dir = "state"\n{POINT}{keys}')
    with pytest.raises(EdgediagError, match=words):
        check_start(config)
    with pytest.raises(EdgediagError, match=words):
        Plant(None, config=config).__enter__()


def test_check_loads_the_models_and_touches_no_state(tmp_path, edgediag):
    good = write_config(tmp_path, {"name": "a", "port": "a"})
    assert "is valid" in edgediag("run", good, "--check").stdout
    bad = write_config(tmp_path, {"name": "a", "port": "a", "model": "none.onnx"})
    assert "point 'a': `model`" in edgediag("run", bad, "--check", status=1).stderr
    mqtt = '[mqtt]\nhost = "::1"\nusername = "u"\npassword_file = "none"\n'
    bad.write_text(f'[[point]]\nname = "a"\nport = "a"\n{mqtt}')
    assert "password_file" in edgediag("run", bad, "--check", status=2).stderr
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("[web]\nport = 9878\n[prometheus]\n", r"\[prometheus\] and \[web\] have the same `port`"),
        ('[mqtt]\nhost = "h"\npassword = "secret"\n', "Keep the password in a file"),
    ],
)
def test_outputs_that_could_never_start_are_refused(tmp_path, rest, words):
    with pytest.raises(UsageError, match=words):
        load(tmp_path, POINT + rest)
