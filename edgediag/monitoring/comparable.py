"""What a reading could have shown. Only such a reading counts against an alarm."""

from collections.abc import Callable

from edgediag.diagnosis.faults import BEARING_FAULTS, Fault
from edgediag.diagnosis.findings import SENSOR_FAULT, Finding, Limit
from edgediag.diagnosis.signs import Signs
from edgediag.diagnosis.verdict import Votes
from edgediag.inference.classes import UNKNOWN
from edgediag.monitoring.reading import Reading


def could_show(reading: Reading, signs: Signs, votes: Votes | None) -> Callable[[Finding], bool]:
    """The finding's own axis must work, be of the same machine, and have been searched for it."""
    examination, figures = signs.examination, {each.channel: each for each in signs.figures}

    def searched(finding: Finding, channel: str) -> bool:
        if finding.from_model:
            vote = votes.of(channel) if votes else None
            return not (vote and vote.label == UNKNOWN)
        if finding.cause == Limit.VELOCITY:
            return figures[channel].velocity_mm_s is not None
        if finding.fault in (Fault.VIBRATION, Fault.LUBRICATION, Fault.CAVITATION):
            return True
        if not (examination and examination.spectra and channel in examination.spectra.channels):
            return False
        return finding.fault in BEARING_FAULTS or channel in examination.symptoms

    def judged(finding: Finding) -> bool:
        return finding.fault == SENSOR_FAULT or any(
            finding.channel in (None, name)
            and not axis.sensor_fault
            and (not comparison or comparison.is_comparable(signs.limits.rise_db[0]))
            and searched(finding, name)
            for axis in reading.working
            for name in [axis.axis.name]
            for comparison in [reading.comparisons.get(name)]
        )

    return judged
