"""The whole recipe, in pieces that are kept in a folder so that a run can be resumed or reused."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgediag.atomic import replacing
from edgediag.inference.card import Card, Provenance, Score
from edgediag_export.builtin.data import (
    RIG_CREDITS,
    Spectra,
    joined,
    recorded,
    simulated,
    spectra_of,
)
from edgediag_export.builtin.front_end import RATE_HZ, WINDOW
from edgediag_export.builtin.learning import answers, learn_rigs, learn_simulation
from edgediag_export.builtin.network import LABELS, CombReader, whole_network
from edgediag_export.models.counts import count_macs, count_parameters
from edgediag_export.models.standardise import Deployed
from edgediag_export.onnx.candidate import Candidate
from edgediag_export.onnx.exporter import export_model
from edgediag_export.onnx.loading import in_batches
from edgediag_export.onnx.tracing import trace
from edgediag_export.training.familiarity import learn_familiar

MIN_RATE_HZ = 12_000
MIN_CONFIDENCE = 0.9
_TRAINING_SEEDS, _UNSEEN_SEED, _CHECK_SEED = (0, 1), 2, 3
_MACHINES_A_SEED, _UNSEEN_MACHINES, _CHECK_MACHINES = 7000, 2000, 100


class BuiltinRecipe:
    """`recordings` holds a folder for each rig, and `work` the pieces that are done."""

    def __init__(self, recordings: Path, work: Path) -> None:
        self._recordings, self._work = recordings, work
        work.mkdir(parents=True, exist_ok=True)

    def _kept(self, name: str, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        path = self._work / f"{name}.pt"
        if not path.exists():
            with replacing(path) as scratch:
                torch.save(make(), scratch)
        kept: dict[str, Any] = torch.load(path, weights_only=True)
        return kept

    def _simulation(self, seed: int, count: int) -> Spectra:
        name = f"simulation-{seed}"
        return Spectra(**self._kept(name, lambda: vars(spectra_of(simulated(count, seed)))))

    def _rig(self, rig: str) -> Spectra:
        return Spectra(**self._kept(rig, lambda: vars(spectra_of(recorded(self._recordings, rig)))))

    def reader(self, rigs: Sequence[str]) -> CombReader:
        """The network after simulation and these rigs, which may be none."""

        def learn() -> dict[str, Any]:
            simulation = joined(
                [self._simulation(seed, _MACHINES_A_SEED) for seed in _TRAINING_SEEDS]
            )
            if not rigs:
                return learn_simulation(simulation).state_dict()
            return learn_rigs(self.reader(()), simulation, list(map(self._rig, rigs))).state_dict()

        reader = CombReader()
        reader.load_state_dict(self._kept("-".join(("reader", *rigs)), learn))
        return reader

    def export(self, rigs: Sequence[str], path: Path, min_rate_hz: float = MIN_RATE_HZ) -> None:
        """Write the model that has learned from `rigs`."""
        reader = self.reader(rigs)
        unseen = self._simulation(_UNSEEN_SEED, _UNSEEN_MACHINES)
        in_range = unseen.source_rates_hz >= MIN_RATE_HZ
        unseen = Spectra(*(values[in_range] for values in vars(unseen).values()))
        confidence, is_right = answers(reader, unseen)
        accuracy = float(((confidence >= MIN_CONFIDENCE) & is_right).float().mean())
        network, checks = whole_network(reader), list(simulated(_CHECK_MACHINES, _CHECK_SEED))
        windows = np.array([each.samples[None] for each in checks])
        provenance = Provenance(
            data=f"{len(_TRAINING_SEEDS) * _MACHINES_A_SEED:,} simulated machines, and the rigs "
            f"{', '.join(rigs)}. Cage faults are all simulated.",
            split="Scored on other simulated machines, where `unknown` counts as not right. "
            "The manual has the scores on unseen rigs.",
            scores=(Score("simulated machines that it never saw", accuracy, len(is_right)),),
            credits=tuple(RIG_CREDITS[rig] for rig in rigs),
        )
        card = Card(
            architecture="envelope-comb",
            labels=LABELS,
            rate_hz=RATE_HZ,
            min_rate_hz=min_rate_hz,
            window=WINDOW,
            channels=1,
            precision="fp32",
            parameters=count_parameters(network),
            macs=count_macs(network, 1, WINDOW),
            provenance=provenance,
            min_confidence=MIN_CONFIDENCE,
            familiar=learn_familiar(windows, filled_share=min_rate_hz / RATE_HZ, any_machine=True),
        )
        candidate = Candidate(
            plain=trace(network, 1, WINDOW),
            original=in_batches(Deployed(network).eval()),
            original_name="PyTorch",
            card=card,
            calibration=windows,
            check_windows=windows,
            check_labels=np.array([each.label for each in checks]),
        )
        # Its time goes on Fourier transforms and gathering, so INT8 would gain nothing.
        export_model(candidate, path, "fp32")
