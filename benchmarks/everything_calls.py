"""Short programs on the Python API, for everything.py to time. Each checks its result.

python benchmarks/everything_calls.py PROGRAM [ARGUMENT ...]
"""

import sys
from pathlib import Path

import edgediag

TOLD = {"rpm": 1770, "bearing": "6205", "unit": "g"}
PUSHES_A_SECOND = 20
# As a serial port gives them.
READ_BYTES = 4096


def read(path: str) -> bool:
    return len(edgediag.read(path).samples) > 0


def analyze(path: str) -> bool:
    return edgediag.analyze(path, **TOLD).summary.windows > 0


def monitor(path: str) -> bool:
    recording, monitor = edgediag.read(path), edgediag.Monitor(**TOLD)
    step = round(recording.rate_hz / PUSHES_A_SECOND)
    for start in range(0, len(recording.samples), step):
        monitor.push(recording.samples[start : start + step], rate=recording.rate_hz)
    monitor.finish()
    return monitor.summary().windows > 0


def classifier(model: str, path: str, count: str) -> bool:
    classifier, samples = edgediag.Classifier(model), edgediag.read(path).samples[:, 0]
    window = classifier.card.window
    starts = (number * window % (len(samples) - window) for number in range(int(count)))
    return all(classifier.predict(samples[at : at + window]).sum() > 0.99 for at in starts)


def decode(protocol: str, path: str, thousands: str) -> bool:
    if protocol == "binary":
        from edgediag.sources.binary.decoder import BinaryDecoder as Decoder
    else:
        from edgediag.sources.text.decoder import TextDecoder as Decoder

    decoder, decoded = Decoder(), 0
    with Path(path).open("rb") as wire:
        while data := wire.read(READ_BYTES):
            decoded += sum(len(getattr(each, "samples", each)) for each in decoder.feed(data))
    return decoded == 1000 * int(thousands)


if __name__ == "__main__":
    sys.exit(0 if globals()[sys.argv[1]](*sys.argv[2:]) else "The result is wrong.")
