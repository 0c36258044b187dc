"""Small models as C libraries, and the Python answers that theirs are held to."""

import numpy as np
from scipy.signal import lfilter

from edgediag.inference.card import Card
from edgediag.inference.novelty import NoveltyCheck
from edgediag.inference.voting import verdict_of
from edgediag.signal.quality import find_fault
from edgediag_export.c import self_test
from edgediag_export.c.host import HostBuild, record_type
from edgediag_export.c.library import make_library
from edgediag_export.c.network import read_network
from edgediag_export.onnx.agreement import runner
from edgediag_export.onnx.candidate import Candidate
from edgediag_export.onnx.observation import observe
from edgediag_export.training.familiarity import learn_familiar
from support.graphs import Builder
from support.requirements import require_program

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
SANITISED = (
    "-O1",
    *STRICT,
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
)
REASONS = [
    "not_finite",
    "flat",
    "clipped",
    "repeated",
    "ramp",
    "out_of_range",
    "tone",
    "noise",
    "level",
    "unfamiliar",
    "unlike_class",
    "uncertain",
    "settling",
    "no_majority",
]
"""In the order of the header's -1, -2 and so on."""


RESONANCES = (0.08, 0.2, 0.33)


def ringing(rng, shape, resonance):
    """Noise through a resonance, given as a share of the sample rate."""
    poles = [1, -1.8 * np.cos(2 * np.pi * resonance), 0.81]
    signal = lfilter([1], poles, rng.standard_normal(shape))
    return (signal / signal.std(-1, keepdims=True)).astype(np.float32)


def by_resonance(channels, window):
    """Its class is the resonance that is strongest."""
    builder = Builder(channels, window)
    ones, zeros = builder.constant(np.ones(channels)), builder.constant(np.zeros(channels))
    scaled = builder.op("InstanceNormalization", "samples", ones, zeros, epsilon=1e-30)
    taps = np.cos(2 * np.pi * np.outer(RESONANCES, np.arange(16)))[:, None].repeat(channels, 1)
    strength = builder.mean(builder.op("Relu", builder.op("Conv", scaled, builder.constant(taps))))
    logits = builder.op("MatMul", strength, builder.constant(3 * np.eye(3)))
    return builder.model(builder.op("Softmax", logits))


def candidate_of(plain, windows, labels=("healthy", "b", "c"), scaling="none", **card):
    """Familiar with `windows`, each as the class that the graph gives it."""
    given = runner(plain)(windows).argmax(1)
    _, channels, window = windows.shape
    facts = {"rate_hz": 8000, "min_rate_hz": 8000, "parameters": 0, "macs": 0, "precision": "fp32"}
    facts["familiar"] = learn_familiar(zip(windows, given, strict=True), range(len(labels)))
    return Candidate(
        plain=plain,
        original=runner(plain),
        original_name="the graph",
        card=Card(
            architecture="test", labels=labels, window=window, channels=channels, **facts | card
        ),
        calibration=windows,
        check_windows=windows,
        check_labels=given,
        scaling=scaling,
    )


def write_unchecked(candidate, folder, flags=SANITISED, **options):
    """As `export_c`, but with no gate, which a random network is too undecided to pass."""
    require_program("cc", "gcc")
    network, stored = read_network(candidate), self_test.StoredWindows(candidate)
    layers = [layer for block in network.blocks for layer in block.convolutions]
    observed = observe(candidate.plain, layers, candidate.calibration, network.layouts)
    library = make_library(candidate.card, network, observed, **{"fine_input": True} | options)
    classes = len(candidate.card.labels)
    folder.mkdir(exist_ok=True)
    for name, text in library.files.items():
        (folder / name).write_text(text)
    stored_file = folder / self_test.FILE_NAME
    stored_file.write_text(stored.source(np.zeros(2, record_type(classes))).text())
    build = HostBuild(folder, folder.with_suffix(".host"), classes, flags)
    stored_file.write_text(stored.source(build.records(stored.windows())).text())
    return library, build


def named(answers, card):
    """Each of the C's answers, as a label or a reason."""
    return [card.labels[each] if each >= 0 else REASONS[-1 - each] for each in answers]


def python_answers(windows, probabilities, card):
    """What the device says of windows to which the network gave these probabilities."""
    check = NoveltyCheck(card.familiar, card.channels, card.window, len(card.labels), card.level)

    def answer(window, values):
        if fault := find_fault(window.T):
            return str(fault)
        novelty = check.find(window, int(values.argmax()))
        verdict = verdict_of(
            values.tolist(), novelty, card.labels, card.healthy, card.min_confidence
        )
        return verdict.reason or verdict.label

    return list(map(answer, windows, probabilities))
