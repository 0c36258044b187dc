import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgediag import read
from edgediag.errors import DataError
from edgediag.sources.files.headings import split_unit

VALUES = np.random.default_rng(0).normal(size=(300, 2)).round(4)
SIGNAL = VALUES.astype(np.float32)
CELLS = [f"{x:.4f},{y:.4f}" for x, y in VALUES]
HEADER = "time [s],ax [mg],ay (m/s²)\n"
LINES = [f"{row / 200:.3f},{cells}\n" for row, cells in enumerate(CELLS)]
BODY = "".join(LINES)
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def table(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return read(tmp_path / "a.csv")

    return save


def with_clock(header, clock):
    return header + "".join(f"{clock(row)},{cells}\n" for row, cells in enumerate(CELLS))


def assert_clean(recording):
    assert (recording.rate_hz, recording.gaps) == (200, ())
    assert (recording.channels, recording.units) == (("ax", "ay"), ("mg", "m/s2"))
    np.testing.assert_array_equal(recording.samples, SIGNAL)


SAVED = {
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "single spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " ,\t"),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}" for line in [HEADER, *LINES]),
    "title": "Pump 3,,\nRange,16,\n2024\n\n# checked\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "units row": "time,ax,ay\ns,[mg],m/s^2\n" + BODY,
    "remark": HEADER + "".join(LINES[:99]) + "# valve opened, 3, 4\n" + "".join(LINES[99:]),
    "totals": CLEAN + "Total,12.5,3.25\nEnd of data\n",
    "no last ending": CLEAN.rstrip(),
    "labels": CLEAN.replace("\n", ',"run 1, warm",3\n').replace('"run 1, warm",3', "note,label", 1),
    "index": f",{HEADER}" + "".join(f"{row},{line}" for row, line in enumerate(LINES)),
    "R's index": HEADER + "".join(f'"{row}",{line}' for row, line in enumerate(LINES, 1)),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(table, name):
    assert_clean(table(SAVED[name]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(table, encoding):
    assert_clean(table(with_clock("Zeit [µs],ax [mg],ay (m/s²)\n", lambda n: n * 5000), encoding))


def stamp(spelling):
    start = datetime(2024, 1, 31, 23, 59, 59, 300_000)
    return lambda row: (start + timedelta(milliseconds=5 * row)).strftime(spelling)


@pytest.mark.parametrize(
    ("header", "clock"),
    [
        ("time_ms", lambda n: 5 * n),
        ("millis", lambda n: 5 * n + 70),
        ("t/s", lambda n: n / 200 - 0.5),
        ("seconds_elapsed", lambda n: n / 200),
        ("timestamp", lambda n: 1.7e9 + n / 200),
        ("timestamp", lambda n: 1_700_000_000_000 + 5 * n),
        ("time", lambda n: 1_700_000_000 * 10**9 + 5_000_000 * n),
        ("when", stamp("%Y-%m-%dT%H:%M:%S.%f+01:00")),
        ("when", stamp("%d.%m.%Y %H:%M:%S.%f")),
        ("when", stamp("%m/%d/%Y %I:%M:%S.%f %p")),
        ("when", stamp("%d-%b-%Y %H:%M:%S.%f")),
        ("when", stamp("%M:%S.%f")),
        ("date,time", stamp("%d/%m/%Y,%H:%M:%S.%f")),
        ("h,m,s,us", lambda n: f"9,39,{n // 200},{n % 200 * 5000}"),
        ("packet,micros", lambda n: f"{n % 16},{5000 * n}"),
    ],
)
def test_clocks_give_the_rate_and_are_no_channels(table, header, clock):
    assert_clean(table(with_clock(f"{header},ax [mg],ay (m/s²)\n", clock)))


@pytest.mark.parametrize(
    ("header", "clock", "why"),
    [
        ("time,x,y\n", lambda n: 5 * n, "'time' gives no unit"),
        ("time,x,y\n", lambda n: n / 200, "'time' gives no unit"),
        ("", lambda n: n / 200, "column 1 may be a time"),
        ("", lambda n: n % 256, "^$"),
        ("", stamp("%d.%m.%Y %H:%M"), "too coarsely"),
        ("Sample rate: 12,000 Hz\n", str, "decimals or thousands"),
        ("FS: 16\nBaud rate: 9600\n", str, "^$"),
    ],
)
def test_a_rate_is_never_guessed(table, header, clock, why):
    recording = table(with_clock(header, clock))
    assert recording.rate_hz is None
    assert re.search(why, recording.why_no_rate)
    np.testing.assert_array_equal(recording.samples, SIGNAL)


def test_a_step_that_only_seconds_can_explain(table):
    assert table(with_clock("time,x,y\n", lambda n: f"{n / 12000:.8f}")).rate_hz == 12000


@pytest.mark.parametrize(
    "line", ["# Sample rate: 25.6 kHz", "Sampling Frequency (Hz),25600", "% fs = 25600 Hz, FS = 2"]
)
def test_a_stated_rate_is_used(table, line):
    recording = table("\n".join([line, *CELLS, ""]))
    assert (recording.rate_hz, recording.channels) == (25600, ("ch0", "ch1"))


@pytest.mark.parametrize("header", ["", "ax\n"])
def test_one_column_with_decimal_commas(table, header):
    text = header + "".join(f"{x:.4f}\n" for x in VALUES[:, 0]).replace(".", ",")
    np.testing.assert_array_equal(table(text).samples, SIGNAL[:, :1])


def test_a_title_does_not_make_two_whole_numbers_one(table):
    text = "My test\n" + "".join(f"{x},{y}\n" for x, y in (VALUES * 50 + 512).astype(int))
    assert table(text).samples.shape == VALUES.shape


def test_timestamps_with_decimal_commas(table):
    rows = GERMAN.splitlines()[1:]
    text = "".join(f"01.02.2024 10:00:0{row}\n" for row in rows)
    assert_clean(table("Zeit;ax [mg];ay [m/s2]\n" + text))


def test_the_numbers_that_pandas_heads_columns_with_are_no_sample(table):
    np.testing.assert_array_equal(table("\n".join(["0,1", *CELLS])).samples, SIGNAL)


def test_missing_rows_are_a_gap(table):
    ((row, gap),) = table(HEADER + "".join(LINES[:100] + LINES[107:])).gaps
    assert (row, gap.lost_samples) == (100, 7)


@pytest.mark.parametrize("cell", ["", "n/a", "#DIV/0!", "0.1x", "inf", "1_0"])
def test_a_bad_cell_keeps_its_place(table, cell):
    recording = table("\n".join([*CELLS[:50], f"{cell},0.5", *CELLS[50:], ""]))
    expected = np.insert(SIGNAL, 50, [np.nan, 0.5], axis=0)
    np.testing.assert_array_equal(recording.samples, expected)


@pytest.mark.parametrize("line", ["0.12", "0.1,0.20.3,0.4", "sensor reset", "x,y", '"0.1,0.2'])
def test_a_bad_line_is_a_gap(table, line):
    recording = table("\n".join([*CELLS[:50], line, *CELLS[50:], ""]))
    assert [row for row, _ in recording.gaps] == [50]
    np.testing.assert_array_equal(recording.samples, SIGNAL)


@pytest.mark.parametrize("cut", range(1, 22))
def test_a_last_line_cut_short_is_left_out(table, cut):
    text = "".join(f"{x:.4E},{y:.4E}\n" for x, y in VALUES / 100)
    np.testing.assert_allclose(table(text[: -1 - cut]).samples, VALUES[:-1] / 100, rtol=1e-4)


def test_a_table_longer_than_the_rows_that_settle_its_layout(table):
    rows = np.delete(np.arange(300_000), np.s_[280_000:280_040])
    recording = table("t [ms],x\n" + "".join(f"{n},{n * 3 % 7}\n" for n in rows.tolist()))
    assert [(row, gap.lost_samples) for row, gap in recording.gaps] == [(280_000, 40)]
    np.testing.assert_array_equal(recording.samples[:, 0], rows * 3 % 7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows of numbers"),
        ("words\n" * 1100 + BODY, "first 1,000 lines"),
        ("1.5," * 20_000, "more than 65,536 characters"),
        ("1.5," * 2000 + "\n", "limit is 1,024"),
        ("time\n" + "".join(f"{n}\n" for n in range(50)), "no signal"),
        (CLEAN.replace(".", ","), "both cells and decimals"),
        ("x\ty\n" + "16,384\t512\n980\t1,024\n" * 9, "decimals or for thousands"),
        (HEADER + BODY.replace("\n", " g\n"), "units inside its cells"),
    ],
    ids=lambda text: text[:12],
)
def test_a_table_that_cannot_be_read_names_the_cause(table, text, message):
    with pytest.raises(DataError, match=message):
        table(text)


@pytest.mark.parametrize(
    ("heading", "parts"),
    [
        ("Acc X (m/s^2)", ("Acc X", "m/s2")),
        ("a in mm/s", ("a", "mm/s")),
        ("acc_g", ("acc_g", "g")),
        ("gyro rad/s", ("gyro rad/s", None)),
        ("Acc (H)", ("Acc (H)", None)),
        ("bearing_v", ("bearing_v", None)),
    ],
)
def test_headings(heading, parts):
    assert split_unit(heading) == parts


@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(40, 200), st.integers(1, 5)),
    spelling=st.sampled_from(["{:.5f}", "{:.6e}", "{:g}", "{!r}", '"{:.4f}"', " {:+.4f}"]),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from(["", "Pump 3, March\n", "# 1;2;3\n"]),
    header=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_dialect_gives_the_values_back(
    tmp_path_factory, seed, shape, spelling, marks, ending, title, header, encoding
):
    values = np.random.default_rng(seed).normal(size=shape)
    rows = [[f"a{column}" for column in range(shape[1])]] * header
    rows += [[spelling.format(x).replace(".", marks[1]) for x in row] for row in values.tolist()]
    path = tmp_path_factory.mktemp("table") / "a.txt"
    path.write_bytes(
        (title + "".join(marks[0].join(row) + ending for row in rows)).encode(encoding)
    )
    np.testing.assert_allclose(read(path).samples, values, atol=1e-4)


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text('019.,;\t "\n:-e#\0é', max_size=9))))
def test_damage_ends_in_a_recording_or_a_clear_error(tmp_path_factory, edits):
    text, path = CLEAN, tmp_path_factory.mktemp("table") / "a.csv"
    for at, inserted in edits:
        text = text[:at] + inserted + text[at + 3 :]
    path.write_text(text, "utf-8")
    try:
        recording, message = read(path), str(path)
    except DataError as error:
        recording, message = None, str(error)
    assert str(path) in message
    assert recording is None or len(recording.samples) >= len(LINES) - 3 * len(edits)


@pytest.mark.parametrize("separator", [",", ", ", "\t", ";", " "])
def test_a_log_of_arduinos_serial_monitor_keeps_its_first_axis(table, separator):
    rows = (cells.replace(",", separator) for cells in CELLS)
    log = "".join(f"10:15:{at / 200:06.3f} -> {row}\r\n" for at, row in enumerate(rows))
    recording = table(log)
    assert recording.rate_hz == pytest.approx(200)
    np.testing.assert_array_equal(recording.samples, SIGNAL)


@pytest.mark.parametrize("row", ["X:{},Y:{}", "10:15:00.000 -> X:{} Y:{}", "X:{},{}"])
def test_names_inside_cells_are_refused_by_name(table, row):
    with pytest.raises(DataError, match="names inside its cells, such as 'X:"):
        table("".join(row.format(*cells.split(",")) + "\n" for cells in CELLS))
