import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgediag import read
from edgediag.errors import DataError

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
        ("time", lambda n: 95_959_300 + 5 * n + 4_040_000 * (n >= 140)),
        ("t", lambda n: 101459.3 + n / 200 + 40 * (n >= 140)),
        ("datetime", lambda n: 101_500_000 + 5 * n),
        ("datetime", lambda n: f"{20240131101500 + n // 200}.{n % 200 * 5:03}"),
        ("packet,micros", lambda n: f"{n % 16},{5000 * n}"),
    ],
)
def test_clocks_give_the_rate_and_are_no_channels(table, header, clock):
    assert_clean(table(with_clock(f"{header},ax [mg],ay (m/s²)\n", clock)))


@pytest.mark.parametrize(
    ("header", "clock", "why"),
    [
        ("time,x,y\n", lambda n: 5 * n, "'time' gives no unit"),
        ("time,x,y\n", lambda n: n / 50, "'time' gives no unit"),
        ("time,x,y\n", lambda n: 101_500_000 + 5 * n, "'time' gives no unit"),
        ("Sample interval: 10\n", str, "^$"),
        ("", lambda n: n / 50, "column 1 may be a time"),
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


@pytest.mark.parametrize("header", ["time,x,y\n", "Czas,x,y\n", ""])
@pytest.mark.parametrize(("rate_hz", "jitter"), [(12000, 0), (200, 0), (50, 0.1)])
def test_a_step_that_only_seconds_can_explain(table, header, rate_hz, jitter):
    recording = table(
        with_clock(header, lambda n: f"{(n + jitter * VALUES[n, 0]) / rate_hz + 3:.8f}")
    )
    assert (recording.rate_hz, recording.gaps) == (pytest.approx(rate_hz, rel=1e-3), ())


def test_a_stated_rate_gives_the_times_their_unit(table):
    assert table(with_clock("fs = 200 kHz\ntime,x,y\n", lambda n: n / 200)).rate_hz == 200_000


@pytest.mark.parametrize(
    "line",
    [
        "# Sample rate: 25.6 kHz",
        "Sampling Frequency (Hz),25600",
        "% fs = 25600 Hz, FS = 2",
        "Abtastrate: 25,6 kHz",
        "Sample Rate,2.56E+04Sa/s",
        "Sample Interval,3.90625e-05",
        "Time interval  :,39.0625uS",
        "# dt [ms] = 0.0390625",
    ],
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
        ("1.5," * 4_400_000, "more than 16,777,216 characters"),
        ("a," * 2000 + "\n" + ("1.5," * 2000 + "\n") * 9, "limit is 1,024"),
        ("\x1aE\x01\x02mide\0\x03" * 50, "binary format"),
        ("PK\x03\x04\0\0", "Save the workbook as CSV"),
        (with_clock("Frequency (Hz),x,y\n", lambda n: n / 4), "is a spectrum"),
        (with_clock("f,re,im\n", lambda n: 1.01**n), "is a spectrum"),
        (with_clock("", lambda n: f"{'abcdefg'[int(VALUES[n, 0] * 99) % 7]}={n}"), "same .* names"),
        ("time\n" + "".join(f"{n}\n" for n in range(50)), "no signal"),
        (CLEAN.replace(".", ","), "both cells and decimals"),
        ("x\ty\n" + "16,384\t512\n980\t1,024\n" * 9, "decimals or for thousands"),
    ],
    ids=lambda text: text[:12],
)
def test_a_table_that_cannot_be_read_names_the_cause(table, text, message):
    with pytest.raises(DataError, match=message):
        table(text)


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


def test_units_inside_cells(table):
    assert_clean(table(HEADER.replace(" (m/s²)", "") + BODY.replace("\n", " m/s^2\n")))


def test_a_heading_in_utf_8_stays_as_it_is(table):
    name = "<b>Ж$x$泵 (<b>$x$Ж)"
    assert table(f"time (s),{name},y\n{BODY}").channels == (name, "y")


def beside(settings, row):
    settings = [*settings, *[","] * len(VALUES)]
    return "".join(f"{settings[n]},,{row(n, x)},\n" for n, x in enumerate(VALUES[:, 0]))


def below(header, row):
    return header + "".join(f"{row(n, x)}\r\n" for n, x in enumerate(VALUES[:, 0]))


OSCILLOSCOPES = {
    "settings beside": beside(
        ["Record Length,3e2", "Sample Interval,2e-2", ",", "Source,CH1", "Vertical Units,V"],
        lambda n, x: f"  {n / 50 - 1:.12f},  {x}",
    ),
    "settings above": below(
        "Model,MSO4034\n\nHorizontal Units,S\nSample Interval,2e-02\nVertical Units,V\nLabel,\n"
        "TIME,CH1\n",
        lambda n, x: f"{n / 50:e},{x}",
    ),
    "increment": below(
        "X,CH1,Start,Increment,\nSequence,Volt,-1.0e+00,2.0e-02\n",
        lambda n, x: f"{n},{x:e},",
    ),
    "in the heading": below("CH1(V),t0 = -1e+00s, tInc = 2e-02s,\n", lambda n, x: f"{x:e},,"),
    "interval with unit": below(
        "Channel  :,CH1\nFrequency  :,F=1.498kHz\nPeriod  :,T=667.4us\nTime interval  :,20.00mS\n\n"
        "index,CH1_Voltage(V)\n",
        lambda n, x: f"{n},{x}",
    ),
    "numbered channels": below("x-axis,1\nsecond,Volt\n", lambda n, x: f"{n / 50:+E},{x:+E}"),
    "channel in the value": below(
        "Record Length,Analog:300\nSample Interval,CH1:0.02\nVertical Units,CH1:V\nSecond,Value\n",
        lambda n, x: f"{n / 50},{x}",
    ),
}


@pytest.mark.parametrize("name", OSCILLOSCOPES)
def test_an_oscilloscopes_settings_give_the_rate_and_the_unit(table, name):
    recording = table(OSCILLOSCOPES[name])
    assert (recording.rate_hz, recording.units) == (50, ("V",))
    np.testing.assert_array_equal(recording.samples, SIGNAL[:, :1])


@pytest.mark.parametrize("mark", ["∞", "Infinity", "9.9E+37"])
def test_samples_beyond_an_oscilloscopes_range_are_clipped(table, mark):
    recording = table("\n".join([*CELLS[:50], f"{mark},-{mark}", *CELLS[50:], ""]))
    rails = [SIGNAL[:, 0].max(), SIGNAL[:, 1].min()]
    np.testing.assert_array_equal(recording.samples, np.insert(SIGNAL, 50, rails, axis=0))


@pytest.mark.parametrize("separator", [",", " ", ";", ", "])
@pytest.mark.parametrize("channels", [1, 2])
def test_a_series_a_row(table, separator, channels):
    long = np.tile(VALUES[:, :channels], (40, 1))
    recording = table("\n".join(separator.join(map(str, row)) for row in long.T.tolist()))
    np.testing.assert_array_equal(recording.samples, long.astype(np.float32))


def test_rows_with_names_and_times(table):
    rows = zip(*(line.strip().split(",") for line in [HEADER, *LINES]), strict=True)
    assert_clean(table("Pump 3\n" + "".join(",".join(row) + "\n" for row in rows)))


def test_many_unreadable_lines_at_the_end_are_no_footer(table):
    assert [row for row, _ in table(CLEAN + "sensor lost\n" * 101).gaps] == [300]
