"""The tree ensembles that weigh the evidence. `python -m edgediag_export.builtin` trains them."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from msgspec import Struct

from edgediag.arrays import Float32Array
from edgediag.diagnosis.features import Features
from edgediag.inference.session import open_session

SCORER = Path(__file__).with_name("scorer.onnx")


class Scores(Struct, frozen=True, eq=False):
    """Probabilities."""

    flaw: Float32Array
    """`[series]`: that it is the rate at which a flaw in a bearing is struck."""
    places: Float32Array
    """`[series, fault]`: if so, that the flaw is each of `PLACED_FAULTS`."""
    impacts: float
    """That a bearing is damaged, going by how spiky the signal is and nothing else."""


def score(series: Features, impacts: Features) -> Scores:
    """From `series_features` and `impact_features`."""
    session, names = _load(SCORER)
    feed = {
        key: np.column_stack([features[name] for name in names[key].split()]).astype(np.float32)
        for key, features in (("series", series), ("impacts", impacts))
    }
    flaw, places, spiky = session.run(None, feed)
    return Scores(flaw[:, 0], places, float(spiky[0, 0]))


@lru_cache(maxsize=1)
def _load(path: Path) -> tuple[onnxruntime.InferenceSession, dict[str, str]]:
    """The file's metadata names the columns of each input."""
    session = open_session(path.read_bytes())
    return session, session.get_modelmeta().custom_metadata_map
