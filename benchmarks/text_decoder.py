"""Lines a second through the text decoder, for each dialect, on one core.

python benchmarks/text_decoder.py
"""

import time

import numpy as np

from edgediag.signal.frames import Gap
from edgediag.sources.text.decoder import TextDecoder

SAMPLES = 98_304
PIECE_BYTES = 4096
DIALECTS = {
    "One column": "{1:.0f}\n",
    "Edge Impulse, 3 axes": "{1:.2f},{2:.2f},{3:.2f}\r\n",
    "A counter and 3 axes": "{0};{1:.2f};{2:.2f};{3:.2f}\r\n",
    "Arduino plotter, 3 axes": "x:{1:.2f},y:{2:.2f},z:{3:.2f}\r\n",
    "Teleplot, 3 axes": ">ax:{1:.2f}\n>ay:{2:.2f}\n>az:{3:.2f}\n",
}


def seconds_to_decode(data: bytes) -> float:
    decoder, decoded = TextDecoder(), 0
    start = time.process_time()
    for at in range(0, len(data), PIECE_BYTES):
        items = decoder.feed(data[at : at + PIECE_BYTES])
        decoded += sum(len(item) for item in items if not isinstance(item, Gap))
    seconds = time.process_time() - start
    if decoded != SAMPLES:
        raise SystemExit(f"Decoded {decoded} of {SAMPLES} samples.")
    return seconds


def main() -> None:
    values = np.random.default_rng(0).normal(0, 300, (SAMPLES, 3))
    for name, line in DIALECTS.items():
        data = "".join(line.format(n, *row) for n, row in enumerate(values.tolist())).encode()
        lines = data.count(b"\n") / np.median([seconds_to_decode(data) for _ in range(5)])
        print(f"{name:<25} {lines / 1e6:5.2f} million lines a second")
    buffers = values.reshape(-1, 3 * 1024).tolist()
    data = "".join(" ".join(map("{:.2f}".format, each)) + "\n" for each in buffers).encode()
    samples = SAMPLES / np.median([seconds_to_decode(data) for _ in range(5)])
    print(f"{'NanoEdge, 3 axes':<25} {samples / 1e6:5.2f} million samples a second")


if __name__ == "__main__":
    main()
