"""Running or standing still, with no fixed level: some machines run quieter than others stand."""

from edgediag.diagnosis.baseline import Band, Baseline
from edgediag.diagnosis.signature import OVERALL, RHYTHM, Signature

STILL_RPM = 10.0
"""A speed channel below this shows only its own noise."""

_DROP_DB = 20.0
_FEATURELESS_DROP_DB = 6.0
_RISE_FROM_STILL_DB = 10.0


def is_running(signature: Signature, baseline: Baseline) -> bool:
    """Judge by the levels learned while running, or failing those by the spectrum's shape."""
    level_db = signature.levels_db[OVERALL]
    normal = baseline.learned(damaged=False)
    if not signature.featureless:
        # Neighbouring machines shake a standing one, so shape alone is not enough.
        return not normal or any(level_db > band.usual_db[OVERALL] - _DROP_DB for band in normal)
    if any(_as_loud(signature, band) for band in normal):
        return True
    # A sensor's own noise does not change.
    return baseline.still_db is not None and level_db > baseline.still_db + _RISE_FROM_STILL_DB


def _as_loud(signature: Signature, band: Band) -> bool:
    """Whether a featureless signal may still be the machine that this band was learned on."""
    usual_db = band.usual_db
    if band.tones_hz:
        # Its tones are either gone, or buried under more noise than there was.
        return signature.levels_db[OVERALL] >= usual_db[OVERALL]
    return all(
        level > usual_db[name] - _FEATURELESS_DROP_DB
        for name, level in signature.levels_db.items()
        if name in usual_db and not name.startswith(RHYTHM)
    )
