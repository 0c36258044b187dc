import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgediag.signal.frames import Gap
from edgediag.sources.text_lines import MAX_LINE_BYTES, LineDecoder

START = b"1,2\n" * 8


def decode(*pieces, **options):
    """One entry a sample, as its number and values, or a gap, as the count that it lost."""
    decoder = LineDecoder(1000, **options)
    items = [item for piece in pieces for item in decoder.feed(piece)] + list(decoder.finish())
    entries = []
    for item in items:
        if isinstance(item, Gap):
            entries.append(item.lost_samples)
        else:
            entries += enumerate(item.samples.tolist(), item.first_sample)
    return entries


@pytest.mark.parametrize(
    "line", [b"0.5,-2\n", b"0.5, -2,\r\n", b"0.5\t-2\r", b" +.5  -2E0 \n", b"0.5,-2\n\n \n"]
)
def test_separators_and_line_ends(line):
    assert decode(line * 10) == [(number, [0.5, -2]) for number in range(10)]


def test_what_comes_before_the_signal_is_skipped_and_counted():
    decoder = LineDecoder(1000)
    (frame,) = decoder.feed(b"\xff\0boot\n115200\nx,y\n" + START)
    assert (frame.first_sample, frame.samples.shape, decoder.skipped_lines) == (0, (8, 2), 3)


def test_a_line_joined_in_the_middle_is_dropped():
    assert decode(b"23,2\n" + START, mid_line=True) == decode(START)


@pytest.mark.parametrize(
    "line",
    [b"ERR", b"1", b"1,2,3", b"1,,", b"1,2\0", b"1,2x", b"1,\xa02", b"1," + b"2" * MAX_LINE_BYTES],
    ids=range(8),
)
def test_unreadable_lines_in_mid_stream_are_one_gap(line):
    assert decode(START + (line + b"\n") * 2 + b"3,4\n")[7:] == [(7, [1, 2]), 2, (10, [3, 4])]


def test_an_unfinished_last_line_is_lost_rather_than_misread():
    assert decode(START + b"1,2")[8:] == [1]


def test_nan_and_overflow_are_left_for_the_quality_check():
    assert not np.isfinite(decode(START + b"nan,1e99\n")[-1][1]).any()


@given(
    parts=st.lists(
        st.sampled_from([START, b"3,4\r\n", b"5\n", b"\n", b"7" * 600, b" " * 600, b","])
        | st.binary(max_size=6),
        max_size=30,
    ),
    cuts=st.lists(st.floats(0, 1), max_size=12),
)
def test_any_split_of_any_bytes_decodes_alike(parts, cuts):
    data = b"".join(parts)
    edges = [0, *sorted(int(cut * len(data)) for cut in cuts), len(data)]
    np.testing.assert_equal(decode(*(data[a:b] for a, b in pairwise(edges))), decode(data))


def test_a_line_that_never_ends_takes_no_memory():
    decoder = LineDecoder(1000)
    tracemalloc.start()
    items = [item for _ in range(500) for item in decoder.feed(b"1" * 4096)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not items
    assert peak < 200_000
