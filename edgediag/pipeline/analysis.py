"""One recording, judged by the network and the physical evidence together."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgediag.arrays import Float32Array
from edgediag.diagnosis.evidence import MIN_TURNS, Evidence, examine
from edgediag.diagnosis.facts import MachineFacts
from edgediag.diagnosis.levels import Levels, measure_levels, pool_levels
from edgediag.diagnosis.velocity import Velocity, measure_velocity
from edgediag.diagnosis.verdict import Verdict, conclude
from edgediag.errors import DataError
from edgediag.inference.classifier import Classifier
from edgediag.pipeline.events import Summary
from edgediag.pipeline.loop import Pipeline
from edgediag.signal.frames import Frame
from edgediag.sources.channels import resolve_channels
from edgediag.sources.files import file_frames


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis:
    """Everything that `analyze` found out about one channel of a recording."""

    source: str
    channel: str
    unit: str | None
    rate_hz: float
    seconds: float
    facts: MachineFacts
    verdict: Verdict
    reasons: tuple[str, ...]
    """Sentences for people: the verdict's message, then what stands behind it."""
    network: Summary
    """What `classify` says of the same recording."""
    evidence: Evidence | None
    """Of the excerpt. None unless the speed and the bearing are known."""
    levels: Levels | None
    """None if no stretch of the signal is finite."""
    velocity: Velocity
    excerpt: Float32Array
    """The stretch of about 10 s that shows the verdict best, for plots. It may hold NaN."""
    excerpt_start_s: float
