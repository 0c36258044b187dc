"""Running or standing still, with no fixed level: some machines run quieter than others stand."""

from edgediag.diagnosis.baseline import Baseline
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
    if any(_as_loud(signature, band.usual_db) for band in normal):
        return True
    # A sensor's own noise does not change.
    return baseline.still_db is not None and level_db > baseline.still_db + _RISE_FROM_STILL_DB


def _as_loud(signature: Signature, usual_db: dict[str, float]) -> bool:
    return all(
        level > usual_db[name] - _FEATURELESS_DROP_DB
        for name, level in signature.levels_db.items()
        if name in usual_db and not name.startswith(RHYTHM)
    )
