"""Which of an examination's findings are there in the latest second.

An examination spans many seconds, and keeps one loud second for all that time. An alarm counts
seconds, so each must show the finding's lines itself.
"""

from collections.abc import Sequence

import numpy as np

from edgediag.diagnosis.averaging import PADDING
from edgediag.diagnosis.examination import Examination
from edgediag.diagnosis.faults import BEARING_FAULTS
from edgediag.diagnosis.findings import Finding, Limit
from edgediag.diagnosis.measurement import AxisMeasurement, Measurement
from edgediag.diagnosis.order_spectra import OrderSpectra
from edgediag.signal.spectra import mean_power

# Of the lines' power in the examination. A steady line's seldom falls so far in one second.
_LEAST_SHARE = 1 / 3
_SPEED_SHARE = 0.03
_FEWEST_CYCLES = 4


def present(
    findings: Sequence[Finding],
    examination: Examination | None,
    measurement: Measurement,
    rpm: float | None,
) -> tuple[Finding, ...]:
    """Without the confirmed ones whose lines have gone. `rpm` is the measurement's own speed."""
    if not (examination and (spectra := examination.spectra)):
        return tuple(findings)
    speed_ratio = rpm / examination.rpm if rpm and examination.rpm else 1
    axes = {each.axis.name: each for each in measurement.axes}
    return tuple(
        each
        for each in findings
        if not (each.confirmed and each.channel in spectra.channels)
        or _shows(axes[each.channel], each, spectra, measurement.seconds, speed_ratio)
    )


def _shows(
    axis: AxisMeasurement,
    finding: Finding,
    spectra: OrderSpectra,
    seconds: float,
    speed_ratio: float,
) -> bool:
    lines_hz = [e.frequency_hz for e in finding.lines if e.frequency_hz * seconds >= _FEWEST_CYCLES]
    if not lines_hz:
        return True
    if axis.envelopes is None or axis.low_band is None:
        return False
    row, bins = spectra.channels.index(axis.axis.name), spectra.bins(lines_hz)
    if finding.fault in BEARING_FAULTS or finding.cause == Limit.IMPACTS:
        band = spectra.sigmas[row][:, bins].sum(axis=1).argmax()
        examined = spectra.depths[row, band, bins]
        samples = axis.envelopes.step * axis.envelopes.steps[band]
    else:
        examined, samples = spectra.amplitudes[row, bins], axis.low_band
    power = mean_power(samples, len(samples), PADDING * len(samples))
    places = np.multiply(lines_hz, speed_ratio * PADDING * seconds)
    firsts, lasts = places * (1 - _SPEED_SHARE) - 1, places * (1 + _SPEED_SHARE) + 2
    own = sum(power[int(a) : int(b)].max(initial=0) for a, b in zip(firsts, lasts, strict=True))
    return bool(own >= _LEAST_SHARE * (examined @ examined))
