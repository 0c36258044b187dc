"""One signal in many layouts. Each is read exactly, from a file and from a port, or refused."""

import gzip
import json
import tracemalloc
from datetime import datetime, timedelta

import h5py
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgediag import analyze, read
from edgediag.errors import DataError, EdgediagError, UsageError
from edgediag.signal.frames import Gap
from edgediag.signal.quality import find_fault
from edgediag.signal.simulator import Condition, simulate
from edgediag.sources.charset import encoding_of
from edgediag.sources.files import file_frames
from edgediag.sources.files.survey import survey
from edgediag.sources.text.decoder import TextDecoder

RATE_HZ = 4000
XYZ = ("x", "y", "z")


def signal(seed=0, count=1024):
    shaking = simulate(Condition(1800), seconds=count / RATE_HZ, rate_hz=RATE_HZ, axes=3, seed=seed)
    return (shaking.astype(float) + np.array([0, 0, 1])).round(4)


SIGNAL = signal()


def table(rows, *above, between=","):
    return "".join(between.join(map(str, row)) + "\n" for row in [*above, *rows])


def timed(values):
    return [[f"{at / RATE_HZ:.5f}", *row] for at, row in enumerate(values.tolist())]


def records(values):
    return [dict(zip(("time_s", *XYZ), map(float, row), strict=True)) for row in timed(values)]


def packets(values, size):
    """Each one's time in microseconds, and its `[size, 3]` samples."""
    return [(250 * size * at, each) for at, each in enumerate(values.reshape(-1, size, 3))]


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def stacked(values, order):
    start = datetime(2025, 2, 3, 8)
    rows = [
        [axis, (start + timedelta(seconds=at / RATE_HZ)).isoformat("T", "microseconds"), row[axis]]
        for at, row in enumerate(values.tolist())
        for axis in range(3)
    ]
    rows = [[*row, XYZ[row[0]]] for row in sorted(rows, key=lambda row: row[order])]
    return table(rows, ["table", "_time", "_value", "_field"])


HEADER = ["time [s]", *XYZ]
# By layout: its text, given the samples and a packet's size, and whether it states the rate.
FROM_A_PORT = {
    "plain": lambda v, n: table(timed(v), HEADER),
    "typographic minus": lambda v, n: table(timed(v), HEADER).replace("-", "\N{MINUS SIGN}"),
    "bytes": lambda v, n: "".join(f"{table([row]).encode()}\n" for row in v.tolist()),
    "unit at the end": lambda v, n: table([[*row, "g"] for row in v.tolist()], between=" "),
    "json lines": lambda v, n: lines(records(v)),
    "json packets": lambda v, n: lines(
        {"micros": at, **dict(zip(XYZ, each.T.tolist(), strict=True))} for at, each in packets(v, n)
    ),
}
LAYOUTS = FROM_A_PORT | {
    "newest first": lambda v, n: table(timed(v)[::-1], HEADER),
    "keyed": lambda v, n: table(timed(v), ["UNITS", "s", *"ggg"], ["SIGNAL", "T", *XYZ], ["DATA"]),
    "keyed in German": lambda v, n: table(timed(v), ["Kanal", "Zeit [s]", *XYZ], between=";"),
    "legend": lambda v, n: table(v.tolist(), ["Legend", *XYZ], [], ["Gain", 1, 1, 1], between="\t"),
    "axis by axis": lambda v, n: table(
        [[at, *each.T.ravel()] for at, each in packets(v, n)],
        ["micros", *(f"{axis}[{at}]" for axis in XYZ for at in range(n))],
    ),
    "sample by sample": lambda v, n: table(
        [[at, *each.ravel()] for at, each in packets(v, n)],
        ["micros", *(f"{axis}{at}" for at in range(n) for axis in XYZ)],
    ),
    "lists in cells": lambda v, n: table(
        [[at, *(f'"{axis}"' for axis in each.T.tolist())] for at, each in packets(v, n)],
        ["micros", *XYZ],
    ),
    "buffers": lambda v, n: table(v.reshape(-1, 48 * n // 4).tolist(), between=" "),
    "named lists": lambda v, n: "".join(
        f"{a}: {e}\n" for a, e in zip(XYZ, v.T.tolist(), strict=True)
    ),
    "stacked": lambda v, n: stacked(v, 0),
    "in turn": lambda v, n: stacked(v, 1),
    "file names": lambda v, n: table(
        [[*row, f"part_{at // n}.bin"] for at, row in enumerate(timed(v))], [*HEADER, "file"]
    ),
    "json records": lambda v, n: json.dumps(records(v), indent=n),
    "json arrays": lambda v, n: json.dumps(
        {"fs": RATE_HZ, **dict(zip(XYZ, v.T.tolist(), strict=True))}
    ),
    "json matrix": lambda v, n: json.dumps(
        {"columns": XYZ, "sampleRate": 4000, "data": v.tolist()}
    ),
    "json rows of packets": lambda v, n: lines(
        {"micros": at, "acc": each.tolist()} for at, each in packets(v, n)
    ),
    "json nested": lambda v, n: json.dumps({"device": {"id": 7}, "log": {"rows": records(v)}}),
    "json newest first": lambda v, n: json.dumps(records(v)[::-1]),
}
UNTIMED = ("bytes", "unit at the end", "legend", "buffers", "named lists")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="a.txt"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


def from_a_port(text, **options):
    decoder = TextDecoder(**options)
    items = [*decoder.feed(text.encode()), *decoder.finish()]
    gaps = [each for each in items if isinstance(each, Gap)]
    return np.concatenate([each for each in items if not isinstance(each, Gap)]), gaps


def assert_exact(recording, layout, values=SIGNAL):
    np.testing.assert_array_equal(recording.samples, values.astype(np.float32))
    assert recording.rate_hz == (None if layout in UNTIMED else RATE_HZ)
    assert layout == "buffers" or not recording.gaps


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_ordinary_layout_is_read(saved, layout):
    assert_exact(recording := read(saved(LAYOUTS[layout](SIGNAL, 16))), layout)
    unnamed = ("bytes", "unit at the end", "buffers", "json rows of packets")
    assert layout in unnamed or recording.channels == XYZ
    assert set(recording.units) == {"g" if layout in ("keyed", "unit at the end") else None}


@pytest.mark.parametrize("layout", FROM_A_PORT)
def test_a_port_reads_it_as_a_file_does(layout):
    samples, gaps = from_a_port(LAYOUTS[layout](SIGNAL, 16))
    np.testing.assert_array_equal(samples, SIGNAL.astype(np.float32))
    assert not gaps


@settings(max_examples=150)
@given(
    layout=st.sampled_from(list(LAYOUTS)),
    seed=st.integers(0, 99),
    count=st.sampled_from([768, 1024]),
    size=st.sampled_from([4, 8, 32]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    packed=st.booleans(),
)
def test_any_layout_is_read_exactly_or_refused(
    tmp_path_factory, layout, seed, count, size, ending, encoding, packed
):
    values = signal(seed, count)
    content = LAYOUTS[layout](values, size).replace("\n", ending).encode(encoding)
    name = f"a.{'json' if layout.startswith('json') else 'csv'}{'.gz' * packed}"
    path = tmp_path_factory.mktemp("layout") / name
    path.write_bytes(gzip.compress(content) if packed else content)
    try:
        recording = read(path)
    except UsageError:
        recording = read(path, axes=3)
    assert_exact(recording, layout, values)


def test_a_file_and_a_port_ask_for_the_axes_of_a_buffer(saved):
    text = table(SIGNAL[:1000].reshape(-1, 60).tolist())
    for reader in (
        lambda **axes: read(saved(text), **axes).samples,
        lambda **a: from_a_port(text, **a)[0],
    ):
        with pytest.raises(UsageError) as asked:
            reader()
        assert "axes" in asked.value.settings
        assert [reader(axes=each).shape for each in (3, 60)] == [(1000, 3), (50, 60)]


@pytest.mark.parametrize(
    "names", [[f"{a}{n}" for n in (1, 2, 3, 4) for a in XYZ], [f"ch{n}" for n in range(12)]]
)
def test_numbered_sensors_stay_channels(saved, names):
    sensors = SIGNAL.reshape(-1, 12) * np.repeat([1, 2, 1.2, 0.6], 3)
    assert read(saved(table(sensors.tolist(), names))).channels == tuple(names)


def test_numbered_samples_of_no_named_axis_are_asked_about(saved):
    path = saved(table(SIGNAL[:, 0].reshape(-1, 16).tolist(), [f"s{n}" for n in range(16)]))
    with pytest.raises(UsageError, match="s0 to s15"):
        read(path)
    np.testing.assert_array_equal(read(path, axes=1).samples, SIGNAL[:, :1].astype(np.float32))
    assert len(read(path, axes=16).channels) == 16


def test_every_column_with_numbers_is_a_channel_or_reported(saved):
    (found,) = survey(saved(LAYOUTS["file names"](SIGNAL, 8)))
    assert [each.split()[0] for each in found.left_out] == ["time", "file"]
    hiding = [[f"{'abc'[int(x * 1e4) % 3]}{x}", y, z] for x, y, z in SIGNAL.tolist()]
    for above in ([], [XYZ]):
        with pytest.raises(DataError):
            read(saved(table(hiding, *above)))


def test_bookkeeping_is_not_diagnosed_but_another_sensor_is(saved):
    rows = [[*row, 250 + at % 3, 0, row[0] - row[1]] for at, row in enumerate(SIGNAL.tolist())]
    path = saved(table(rows, [*(f"accel_m_s2[{n}]" for n in range(3)), "acc_dt", "clips", "fan"]))
    result = analyze(path, rate=RATE_HZ)
    assert (len(result.channels), result.channels[-1]) == (4, "fan")
    assert [each.unit for each in result.figures[:3]] == ["m/s2"] * 3


def test_a_workbook_and_plain_hdf5_are_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Pump 3"],
        [],
        HEADER,
        *([at / RATE_HZ, *e] for at, e in enumerate(SIGNAL.tolist())),
    ]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/acc"] = SIGNAL
        file["run/acc"].attrs.update({"sample_rate": RATE_HZ, "unit": "g", "channels": XYZ})
    for name in ("a.xlsx", "a.h5"):
        assert_exact(recording := read(tmp_path / name), "plain")
        assert recording.channels == XYZ
    assert recording.units == ("g",) * 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b'{"pump": "7", "rpm": 1480}', "no list of samples"),
        ("a.json", json.dumps(records(SIGNAL)).encode()[:-99], "cut short"),
        ("a.json", b'{"a":' * 9999, "nested|cut short"),
        ("a.csv.gz", gzip.compress(table(timed(SIGNAL)).encode())[:-99], "gzip"),
        ("a.csv.gz", gzip.compress(b"words\n"), r"a\.csv\.gz is not a recording"),
        ("a.xlsx", b"PK\3\4", "workbook"),
    ],
    ids=range(6),
)
def test_a_refusal_names_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(EdgediagError, match=cause):
        read(tmp_path / name)


@pytest.mark.parametrize("periodic", [False, True])
def test_rows_lost_from_an_exact_clock_are_counted(saved, periodic):
    lost = np.arange(1024) % 7 == 3 if periodic else np.random.default_rng(0).random(1024) < 0.15
    lost[[0, -1]] = False
    text = table([row for row, gone in zip(timed(SIGNAL), lost, strict=True) if not gone], HEADER)
    recording = read(saved(text))
    assert recording.rate_hz == RATE_HZ
    assert sum(gap.lost_samples for _, gap in recording.gaps) == lost.sum()
    assert sum(gap.lost_samples for gap in from_a_port(text)[1]) == lost.sum()


LONG = simulate(Condition(1800), seconds=3, rate_hz=12000)


def test_repeated_values_are_dropped_where_that_is_certain_and_else_named(saved):
    exact = analyze(saved(table(np.repeat(LONG, 2)[:, None])), rate=24000, rpm=1800)
    assert (exact.summary.rate_hz, exact.verdict) == (12000, "healthy")
    for times in (1.3, 2.5, 4):
        polled = LONG[(np.arange(len(LONG)) / times).astype(int)]
        assert analyze(polled, rate=12000).reason == "repeated"


@pytest.mark.parametrize("counts_a_g", [30, 100, 256, 2048])
def test_a_coarse_converter_repeats_nothing(counts_a_g):
    slow = np.sin(np.arange(len(LONG)) / 200) + LONG / 50
    for samples in (LONG, slow, np.where(np.abs(LONG) < 0.05, 0, LONG)):
        assert find_fault(np.round(samples * counts_a_g).astype(np.float32)) != "repeated"


@pytest.mark.parametrize(("bits", "gain"), [(16, 16384), (12, 2000), (32, 1e6)])
def test_unsigned_counts_are_read_as_signed(saved, bits, gain):
    counts = np.round(gain * (SIGNAL - [0, 0, 1.5])).astype(np.int64)
    text = table((counts % (1 << bits)).tolist(), XYZ)
    np.testing.assert_array_equal(read(saved(text)).samples, counts)
    np.testing.assert_array_equal(from_a_port(text)[0], counts)


def test_wrapped_counts_from_elsewhere_are_named_and_mid_scale_ones_are_not(saved):
    counts = np.round(16384 * LONG)
    assert analyze(counts % 65536, rate=12000).reason == "wrapped"
    pulses = np.where(
        np.arange(len(LONG)) % 400 < 40, 4095 - np.abs(counts) % 9, np.abs(counts) % 9
    )
    columns = np.column_stack([counts // 8 + 2048, pulses, np.arange(len(LONG)) % 256]).astype(int)
    np.testing.assert_array_equal(read(saved(table(columns.tolist()))).samples, columns[:, :2])


@settings(max_examples=300)
@given(st.text(st.characters(categories=["L", "N", "P", "S"], max_codepoint=0xFFFF), max_size=12))
def test_valid_utf_8_is_read_as_utf_8(label):
    for text in (f"path,label\na.wav,{label}\nb.wav,healthy\n", f"{label},y\n" + "0.1,0.2\n" * 50):
        assert text.encode().decode(encoding_of(text.encode())) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_the_usual_encodings_are_told_apart(encoding):
    content = (text := "Zeit;a (m/s²);Höhe\n" + "0,1;0,2;3\n" * 9).encode(encoding)
    assert content.decode(encoding_of(content)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_neither_a_mark_nor_a_latin_start(encoding):
    content = (text := "时间,加速度\n" + "0.1,0.2\n" * 20).encode(encoding)
    assert content.decode(encoding_of(content)) == text


def test_a_long_table_is_opened_in_little_memory(tmp_path):
    values = np.resize(np.char.mod("%.3f", LONG[:997]), 300_000).tolist()
    rows = (f"{at / 25_000:.5f},{each},{each},{each}\n" for at, each in enumerate(values))
    (path := tmp_path / "long.csv").write_text("time [s],x,y,z\n" + "".join(rows))
    tracemalloc.start()
    try:
        assert next(file_frames(path)).rate_hz == 25_000
        assert tracemalloc.get_traced_memory()[1] < 25e6
    finally:
        tracemalloc.stop()
