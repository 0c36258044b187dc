"""The C encoder, built for the host and for Cortex-M cores."""

import struct
import subprocess
import zlib

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edgediag.signal.frames import Frame, Gap
from edgediag.sources.binary.decoder import OVERFLOW, PAUSE, BinaryDecoder
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import ENCODINGS, MAX_SAMPLE_BYTES, SampleFormat
from support.requirements import require_program

SEED = 7  # As in harness/encode.c.


def step(action, count=0):
    return struct.pack("<cI", action.encode(), count)


def add(samples):
    return step("a", len(samples)) + samples.tobytes()


def encode(program, script, channels="xyz", encoding=0, rate=3200, scale=0.5, size=60, status=0):
    command = list(map(str, [program, channels, encoding, rate, scale, size]))
    done = subprocess.run(command, input=script, capture_output=True, timeout=30)
    assert done.returncode == status, done.stderr.decode()
    return done.stdout


def test_the_decoder_reads_the_host_builds_bytes(host_encoder):
    samples = np.arange(-45, 45, dtype=np.int16).reshape(-1, 3) * 700
    breaks = step("p"), step("s", 5), step("o")
    parts = [add(part) for part in np.split(samples, [12, 20, 25])]
    script = parts[0] + b"".join(map(bytes.__add__, breaks, parts[1:]))

    items = list(BinaryDecoder().feed(encode(host_encoder, script)))

    frames = [item for item in items if isinstance(item, Frame)]
    assert np.array_equal(np.concatenate([frame.samples for frame in frames]), samples * 0.5)
    assert [frame.first_sample for frame in frames] == [0, 10, 12, 25, 30]
    assert {(f.rate_hz, f.channels, f.units) for f in frames} == {(3200, (*"xyz",), (*"ggg",))}
    gaps = [item for item in items if isinstance(item, Gap)]
    assert gaps == [PAUSE, Gap(5, "packets were lost"), OVERFLOW]


def test_the_count_stays_exact_while_the_counter_wraps(host_encoder):
    one, most = add(np.ones((1, 3), np.int16)), 2**32 - 1
    script = one + (step("s", most) * 30_000 + one) * 3
    items = BinaryDecoder().feed(encode(host_encoder, script))
    assert 3 * 30_000 * most > 2**48
    assert [item.lost_samples for item in items if isinstance(item, Gap)] == [30_000 * most] * 3


@given(
    channels=st.text("xyzA_", min_size=1, max_size=16),
    encoding=st.integers(0, 2),
    packet_samples=st.integers(1, 2048),
    zero_share=st.sampled_from([0, 0.004, 0.5, 1]),
    runs=st.lists(st.tuples(st.integers(1, 2500), st.sampled_from("spo")), min_size=1, max_size=4),
)
@example(channels="x" * 16, encoding=1, packet_samples=64, zero_share=0, runs=[(200, "o")])
def test_both_encoders_send_the_same_bytes(
    host_encoder, channels, encoding, packet_samples, zero_share, runs
):
    dtype, random = np.dtype(ENCODINGS[encoding]), np.random.default_rng(packet_samples)
    row_bytes = dtype.itemsize * len(channels)
    packet_samples = min(packet_samples, MAX_SAMPLE_BYTES // row_bytes)
    sample_format = SampleFormat(3200, tuple(channels), 0.5, "g", ENCODINGS[encoding])
    script, expected, twin = b"", b"", None
    for count, action in runs:
        # Bytes under 127 never make a NaN, whose bits Python would not keep.
        raw = random.integers(1, 127, count * row_bytes, np.uint8)
        raw[random.random(len(raw)) < zero_share] = 0
        samples = raw.view(dtype).reshape(count, -1)
        script += add(samples) + step(action, count) * 2
        boot_id = SEED ^ zlib.crc32(samples[:packet_samples])
        twin = twin or BinaryEncoder(
            sample_format, bursts=True, packet_samples=packet_samples, boot_id=boot_id
        )
        expected += twin.encode(samples.astype(np.float64) * 0.5)
        for _ in range(2):
            twin.skip(
                count
            ) if action == "s" else twin.pause() if action == "p" else twin.overflow()
    size = packet_samples * row_bytes
    assert encode(host_encoder, script, channels, encoding, size=size) == expected


@pytest.mark.parametrize(
    "mistake",
    [
        {"channels": ""},
        {"channels": "x" * 17},
        {"encoding": 3},
        {"rate": 0},
        {"rate": "nan"},
        {"scale": 0},
        {"scale": "-inf"},
        {"size": 5},
    ],
)
def test_a_format_that_cannot_be_carried_is_refused_and_sends_nothing(host_encoder, mistake):
    assert encode(host_encoder, add(np.ones((50, 3), np.int16)), status=3, **mistake) == b""


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4"])
def test_the_library_builds_for_a_cortex_m_and_allocates_nothing(compile_library, core):
    compiler = require_program("arm-none-eabi-gcc", "gcc-arm-none-eabi")
    folder = compile_library(compiler, f"-mcpu={core}", "-mthumb", "-Os", "-c")
    listing = ["arm-none-eabi-nm", "--undefined-only", "--just-symbols", *folder.glob("*.o")]
    needed = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()
    from_libc = {name for name in needed if not name.startswith("__aeabi_")}
    assert "strlen" in from_libc
    assert from_libc <= {"memcpy", "memset", "strlen"}
