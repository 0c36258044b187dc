"""From one window to a class, or to the reason why it gets none."""

import math

from edgediag.inference.card import UNKNOWN, Card
from edgediag.inference.classifier import Classifier
from edgediag.pipeline.verdict import Verdict
from edgediag.signal.frames import Frame
from edgediag.signal.quality import Fault, find_fault
from edgediag.signal.windowing import Window

_FAULT_MESSAGES = {
    Fault.NOT_FINITE: "The signal holds NaN or infinite values. Check the sensor and its scaling.",
    Fault.FLAT: "The signal is flat or stuck. Check the sensor and that the machine is running.",
    Fault.CLIPPED: "The signal is clipped. Lower the gain or choose a wider sensor range.",
    Fault.RAMP: "The values run one way, like a clock or a counter, and do not vibrate. "
    "Choose the sensor's column with --channel.",
}
_OUT_OF_RANGE = Verdict(
    UNKNOWN, "out_of_range", "The model gave no answer for these values. Check their scale."
)


def rate_refusal(frame: Frame, card: Card) -> Verdict | None:
    """Why a model cannot be used at this frame's sample rate, if it cannot."""
    if frame.rate_doubt:
        return Verdict(UNKNOWN, "rate_mismatch", frame.rate_doubt)
    if frame.rate_hz >= card.min_rate_hz:
        return None
    return Verdict(
        UNKNOWN,
        "rate_too_low",
        f"The signal is sampled at {frame.rate_hz:.8g} Hz, and this model needs at least "
        f"{card.min_rate_hz:.8g} Hz. Sample faster, or train a model at this rate.",
    )


def judge(window: Window, classifier: Classifier) -> tuple[Verdict, dict[str, float] | None]:
    """The window's answer, with its class probabilities if the data was usable."""
    if fault := find_fault(window.source_samples):
        return Verdict(UNKNOWN, fault.value, _FAULT_MESSAGES[fault]), None
    values = classifier.predict(window.samples.T).tolist()
    if not math.isfinite(sum(values)):
        return _OUT_OF_RANGE, None
    label = classifier.labels[values.index(max(values))]
    rounded = (round(value, 6) for value in values)
    return Verdict(label), dict(zip(classifier.labels, rounded, strict=True))
