"""Fitting the reader: first to simulation alone, then briefly to real rigs as well."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from edgediag_export.builtin.data import Spectra, joined
from edgediag_export.builtin.front_end import BINS, BINS_AN_OCTAVE, LOWEST_HZ
from edgediag_export.builtin.network import (
    LABELS,
    ORDER_BINS,
    ORDER_STEP,
    PAIRED_FAULTS,
    STRIKE_BINS,
    STRIKE_STEP,
    CombReader,
)

_SIMULATED_A_BATCH = 32
_REAL_A_BATCH = 10
_SIMULATION_STEPS = 4000
_RIG_STEPS = 1000
# A rig runs at a few speeds only, so its spectra are moved further: by up to 60%.
_SIMULATED_SHIFT_BINS, _REAL_SHIFT_BINS = 12, 50
# Most real ball faults show no line, and would teach that no line means a ball fault.
_BALL_WEIGHT = 0.3
_TILT, _TILT_KNOTS, _FLOOR, _NOISE_TOP = 0.7, 12, 1.0, 1.3
_HIDDEN_SHAFT_SHARE, _STRAY_TONES_SHARE = 0.2, 0.6
_PLACING_WEIGHT = 0.3


def _draw(spectra: Spectra, rows: Tensor, most_shift: int) -> Spectra:
    drawn = Spectra(*(values[rows] for values in vars(spectra).values()))
    padded = functional.pad(drawn.maps.float(), (most_shift, most_shift), mode="reflect")
    starts = torch.randint(2 * most_shift + 1, (len(rows),))
    maps = torch.stack([each[:, at : at + BINS] for each, at in zip(padded, starts, strict=True)])
    # Which harmonics are the higher depends on the flaw's shape, and says nothing of its place.
    spreads = _TILT * torch.rand(len(rows), 1, 1)
    tilts = torch.exp(spreads * torch.randn(len(rows), 1, _TILT_KNOTS))
    tilts = functional.interpolate(tilts, BINS, mode="linear")
    speeds = 2 ** ((most_shift - starts) / BINS_AN_OCTAVE)
    return replace(
        drawn,
        maps=maps + (maps - _NOISE_TOP).relu() * (tilts - 1),
        strikes_hz=drawn.strikes_hz * speeds,
        shafts_hz=drawn.shafts_hz * speeds,
    )


def _simulated_batch(spectra: Spectra) -> Spectra:
    rows = torch.randint(len(spectra.labels), (_SIMULATED_A_BATCH,))
    batch = _draw(spectra, rows, _SIMULATED_SHIFT_BINS)
    # A real shaft may show no tone, and a neighbouring machine may show its own.
    tones, (shown, stray, own_height, stray_height) = batch.maps[:, -1], torch.rand(4, len(rows), 1)
    own = tones.minimum(_FLOOR + 5 * own_height * (shown > _HIDDEN_SHAFT_SHARE))
    other = tones.roll(1, 0).minimum(_FLOOR + 2 * stray_height) * (stray < _STRAY_TONES_SHARE)
    batch.maps[:, -1] = own.maximum(other)
    return batch


def _placing_loss(pairings: Tensor, batch: Spectra) -> Tensor:
    """How little of a fault's likelihood lies at its true strike frequency and shaft speed."""
    known = (batch.strikes_hz > 0) & (batch.labels <= len(PAIRED_FAULTS))
    strikes_hz, own = batch.strikes_hz[known, None], pairings[known, batch.labels[known] - 1]

    def is_near(grid: Tensor, step: int, ratios: Tensor) -> Tensor:
        distances = (grid - BINS_AN_OCTAVE * ratios.log2()).abs()
        return distances <= distances.amin(1, keepdim=True) + step

    near_order = is_near(ORDER_BINS, ORDER_STEP, strikes_hz / batch.shafts_hz[known, None])
    near = (
        near_order[:, :, None] & is_near(STRIKE_BINS, STRIKE_STEP, strikes_hz / LOWEST_HZ)[:, None]
    )
    losses = own.logsumexp((1, 2)) - own.masked_fill(~near, -1e4).logsumexp((1, 2))
    return losses.sum() / len(known)


def _fit(reader: CombReader, batches: Callable[[], list[Spectra]], steps: int, rate: float) -> None:
    optimiser = torch.optim.AdamW(reader.parameters(), rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    for _ in range(steps):
        batch = joined(batches())
        logits, pairings = reader.read(batch.maps)
        loss = functional.cross_entropy(logits, batch.labels)
        optimiser.zero_grad()
        torch.autograd.backward(loss + _PLACING_WEIGHT * _placing_loss(pairings, batch))
        optimiser.step()
        schedule.step()


def learn_simulation(simulation: Spectra, steps: int = _SIMULATION_STEPS) -> CombReader:
    """A reader that has seen no real signal."""
    torch.manual_seed(0)
    reader = CombReader()
    _fit(reader, lambda: [_simulated_batch(simulation)], steps, 1e-2)
    return reader


def learn_rigs(
    reader: CombReader, simulation: Spectra, rigs: Sequence[Spectra], steps: int = _RIG_STEPS
) -> CombReader:
    """A copy that has also learned from `rigs`. Each class of each rig counts the same."""
    torch.manual_seed(0)
    reader = copy.deepcopy(reader)
    real = joined(rigs)
    weights = torch.cat([1 / torch.bincount(rig.labels)[rig.labels] for rig in rigs])
    weights[real.labels == LABELS.index("ball")] *= _BALL_WEIGHT

    def batches() -> list[Spectra]:
        rows = torch.multinomial(weights, _REAL_A_BATCH, replacement=True)
        return [_simulated_batch(simulation), _draw(real, rows, _REAL_SHIFT_BINS)]

    _fit(reader, batches, steps, 3e-3)
    return reader


def answers(reader: CombReader, spectra: Spectra) -> tuple[Tensor, Tensor]:
    """For each example, the confidence of the answer and whether it is right."""
    with torch.no_grad():
        logits = torch.cat([reader(each.float()) for each in torch.split(spectra.maps, 32)])
    confidence, classes = logits.softmax(1).max(1)
    return confidence, classes == spectra.labels
