"""What a model's card says, in C: its classes, and what its windows are held against."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgediag.errors import ModelError
from edgediag.inference.card import Card
from edgediag.inference.familiar import Neighbourhood
from edgediag.inference.novelty import PATTERN_SNRS_DB, same_machine_likeness
from edgediag.inference.shape import ShapeMeter, under_noise
from edgediag_export.c.text import Source, braces, number, string

_LOWEST_DB, _STEP_DB = -30, 0.2
_TICKS_A_DB, _RISES, _FAR = 80, 140, 2_000_000_000
_SUMS_BYTES = 1192


class CardWriter:
    """source/edgediag_familiar.h describes the tables."""

    def __init__(self, card: Card) -> None:
        familiar = card.familiar
        if not (familiar and familiar.neighbourhoods(len(card.labels))):
            raise ModelError("The model says nothing of its training data. Train it again.")
        self._card, self._familiar = card, familiar
        self._regions = familiar.neighbourhoods(len(card.labels))
        self._meter = ShapeMeter(card.window, familiar.filled_share)

    @property
    def scratch_bytes(self) -> int:
        """At least the size of a `Shape`."""
        card, meter = self._card, self._meter
        tables = _SUMS_BYTES + 2 * card.channels * meter.bands + 14 * meter.fine_bands + 40
        room = max(4 * (card.window // 2 + card.window + 2), tables)
        a_channel = 2 * meter.bands + 6 * meter.fine_bands + 5
        return room + 4 * meter.bands + card.channels * a_channel + 24

    def settings(self) -> dict[str, object]:
        card, familiar, meter = self._card, self._familiar, self._meter
        return {
            "BANDS": meter.bands,
            "FINE_BANDS": meter.fine_bands,
            "USED_BINS": meter.bins,
            "FILLED_BINS": meter.filled_bins,
            "FILLED_BANDS": meter.filled_bands,
            "REGIONS": len(self._regions),
            "REFUSES_NOISE": int(familiar.refuses_noise),
            "LEAST_FLOOR": number(10 ** (familiar.min_floor_db / 10)),
            "SAME_MACHINE": number(same_machine_likeness(meter)),
            "LEAST_CONFIDENCE": number(card.min_confidence),
            "SEES_LEVEL": int(bool(card.level)),
            "LEVEL_EXPONENT": number(card.level.exponent if card.level else 1),
        }

    def write(self, source: Source) -> None:
        card, classes = self._card, self._card.classes
        meanings = (
            "FAULT"
            if classes.is_fault(each)
            else "HEALTHY"
            if classes.is_healthy(each)
            else "NEUTRAL"
            for each in card.labels
        )
        rows = [
            braces(string(label), meaning)
            for label, meaning in zip(card.labels, meanings, strict=True)
        ]
        source.array(
            "Class",
            "edgediag_classes",
            rows,
            9 + math.ceil(len("".join(card.labels).encode(errors="replace")) / len(rows)),
            shared=True,
        )
        rises = 10 * _TICKS_A_DB * np.log10(1 + 10 ** (-_STEP_DB * np.arange(_RISES) / 10))
        source.array(
            "uint8_t", "edgediag_rises", [str(round(each)) for each in rises], 1, shared=True
        )
        regions = [
            self._region(source, f"region{at}", each) for at, each in enumerate(self._regions)
        ]
        source.array("Region", "edgediag_regions", regions, 76, shared=True)
        source.floats(
            "edgediag_typical_rms",
            card.level.typical_rms if card.level else [1] * card.channels,
            shared=True,
        )
        if card.level:
            source.floats("edgediag_lowest_rms", card.level.lowest_rms, shared=True)
            source.floats("edgediag_highest_rms", card.level.highest_rms, shared=True)

    def _region(self, source: Source, name: str, region: Neighbourhood) -> str:
        card, meter = self._card, self._meter
        patterns = _as_bytes(region.patterns_db).reshape(-1, meter.fine_bands)
        sizes = [
            meter.peaks_size(under_noise(_LOWEST_DB + _STEP_DB * patterns, each))
            for each in PATTERN_SNRS_DB
        ]
        members = [str(int(index in region.classes)) for index in range(len(card.labels))]
        return braces(
            classes=source.array("bool", f"{name}_classes", members, 1),
            spectrum_count=len(region.spectra_db),
            pattern_count=len(region.patterns_db),
            spectra=source.array(
                "uint8_t", f"{name}_spectra", [*map(str, _as_bytes(region.spectra_db))], 1
            ),
            patterns=source.array("uint8_t", f"{name}_patterns", [*map(str, patterns.ravel())], 1),
            weights=source.values(f"{name}_weights", 1 / np.maximum(np.ravel(sizes), 1)),
            limits=braces(
                *(
                    min(round((each * _TICKS_A_DB) ** 2 * card.channels * meter.bands), _FAR)
                    for each in region.radii_db
                )
            ),
            least_likeness=braces(
                *(max(round(100 * each), -101) for each in region.least_likeness or [0])
            ),
        )


def _as_bytes(levels_db: ArrayLike) -> NDArray[np.uint8]:
    steps = (np.ravel(levels_db).astype(np.float64) - _LOWEST_DB) / _STEP_DB
    return np.array(np.clip(np.rint(steps), 0, 255), np.uint8)
