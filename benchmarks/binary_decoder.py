"""How many samples a second the binary decoder takes on one core.

    python benchmarks/binary_decoder.py

A sample is one instant on all channels. The bytes arrive 4,096 at a time, as from a serial port.
"""

import statistics
import time

import numpy as np

from edgediag.sources.binary.decoder import BinaryDecoder
from edgediag.sources.binary.encoder import BinaryEncoder
from edgediag.sources.binary.packet import SampleFormat

SAMPLES = 1_000_000
READ_BYTES = 4096
# Channels and samples a packet: the three examples, one of them with three axes, and the largest.
PACKETS = [("xyz", 32), ("z", 128), ("z", 240), ("xyz", 80), ("xyz", 682)]


def samples_a_second(reads: list[bytes]) -> float:
    decoder = BinaryDecoder()
    start = time.perf_counter()
    decoded = sum(len(frame.samples) for data in reads for frame in decoder.feed(data))
    seconds = time.perf_counter() - start
    assert decoded == SAMPLES
    return decoded / seconds


def main() -> None:
    print("| Channels | Samples a packet | Million samples a second |\n|---|---|---|")
    for channels, packet_samples in PACKETS:
        encoder = BinaryEncoder(SampleFormat(64000, tuple(channels)), packet_samples=packet_samples)
        wire = encoder.encode(np.random.default_rng(0).normal(0, 300, (SAMPLES, len(channels))))
        reads = [wire[start : start + READ_BYTES] for start in range(0, len(wire), READ_BYTES)]
        median = statistics.median(samples_a_second(reads) for _ in range(5))
        print(f"| {len(channels)} | {packet_samples} | {median / 1e6:.1f} |")


if __name__ == "__main__":
    main()
