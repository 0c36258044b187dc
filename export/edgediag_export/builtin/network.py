"""A network that reads envelope spectra as an analyst does who knows neither speed nor bearing.

It weighs every pairing of a strike frequency with a shaft speed: the strike's harmonics, the
sidebands that the pairing predicts, the signs of a shaft at that speed, and how usual their ratio
is for each fault. A fault's logit sums its likelihood over all the pairings.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgediag_export.builtin.front_end import BINS, BINS_AN_OCTAVE, MAPS, EnvelopeSpectra

LABELS = ("healthy", "inner_race", "outer_race", "ball", "cage")
PAIRED_FAULTS = LABELS[1:4]

STRIKE_STEP, ORDER_STEP = 3, 5
_FIRST_STRIKE = 72
STRIKE_BINS = torch.arange(_FIRST_STRIKE * STRIKE_STEP + 1, BINS - 1, STRIKE_STEP)
"""From 20 Hz up."""
ORDER_BINS = torch.arange(98, 275, ORDER_STEP)
"""Strikes a turn, from 2.6 to 14."""

_MULTIPLES = (1 / 9, 1 / 8, 1 / 7, 1 / 6, 1 / 5, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 1, 1.5, 2, 3, 4, 5, 6)
_SHAFT_MULTIPLES = (1 / 2, 1, 3 / 2, 2, 3, 4, 5, 6, 7, 8)
_CAGE_ORDER = 0.4
_SIDEBANDS = ((1, 1), (1, 2), (2, 1), (3, 1), (1, _CAGE_ORDER))
"""Each is a harmonic of the strike, and a distance on both sides in multiples of shaft speed."""
_MARGIN = 256
_COMB_WIDTH, _SHAFT_WIDTH, _PAIRING_WIDTH = 32, 16, 10


def _bins(ratios: Tensor) -> Tensor:
    return (BINS_AN_OCTAVE * ratios.log2()).round().long()


def _widened(maps: Tensor, bins: int) -> Tensor:
    return functional.max_pool1d(maps, bins, 1, bins // 2)


def _mixed(layer: nn.Linear, features: Tensor) -> Tensor:
    """The layer applied along axis 1, which spares training two transposed copies."""
    mixed = torch.bmm(layer.weight.expand(features.shape[0], -1, -1), features)
    return mixed if layer.bias is None else mixed + layer.bias[:, None]


class _Harmonics(nn.Module):
    """For every frequency, features of the lines at these multiples of it."""

    def __init__(self, multiples: tuple[float, ...], width: int, outputs: int) -> None:
        super().__init__()
        self._starts = (_MARGIN + _bins(torch.tensor(multiples))).tolist()
        self._pitch = torch.linspace(-2, 2, BINS)
        self.first = nn.Linear(MAPS * len(multiples) + 1, width)
        self.second = nn.Linear(width, outputs)

    def forward(self, maps: Tensor) -> Tensor:
        padded = functional.pad(maps, (_MARGIN, _MARGIN))
        lines = [padded[:, :, start : start + BINS] for start in self._starts]
        pitch = self._pitch.expand(maps.shape[0], 1, -1)
        return _mixed(self.second, _mixed(self.first, torch.cat([*lines, pitch], 1)).relu())


class CombReader(nn.Module):
    """Envelope spectra to logits."""

    def __init__(self) -> None:
        super().__init__()
        faults, both = len(PAIRED_FAULTS), _PAIRING_WIDTH + len(PAIRED_FAULTS)
        self.comb = _Harmonics(_MULTIPLES, _COMB_WIDTH, _COMB_WIDTH)
        self.shaft = _Harmonics(_SHAFT_MULTIPLES, _SHAFT_WIDTH, 3)
        self.from_comb = nn.Linear(_COMB_WIDTH, both)
        self.from_order = nn.Parameter(torch.zeros(both, len(ORDER_BINS), 1))
        self.pairing = nn.Linear(2 * len(_SIDEBANDS) + 3, _PAIRING_WIDTH, bias=False)
        self.likelihood = nn.Linear(_PAIRING_WIDTH, faults, bias=False)
        self.unpaired = nn.Linear(_COMB_WIDTH, 2)
        shares = 2 ** (-ORDER_BINS / BINS_AN_OCTAVE)
        sides = [[at + side * by * shares for at, by in _SIDEBANDS] for side in (-1, 1)]
        offsets = _bins(torch.stack([torch.stack(each) for each in sides]))
        self._sidebands = (_MARGIN + offsets[..., None] + STRIKE_BINS).flatten()
        self._shafts = (STRIKE_BINS - ORDER_BINS[:, None]).clamp(min=0).flatten()

    def forward(self, maps: Tensor) -> Tensor:
        return self.read(maps)[0]

    def read(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and `[batch, paired faults, orders, strikes]` log likelihoods."""
        maps = maps - 1
        narrow = _widened(maps, 3)
        comb = functional.max_pool1d(self.comb(narrow), STRIKE_STEP).relu()
        shaft = _widened(self.shaft(narrow), 7).index_select(2, self._shafts)
        by_strike = _mixed(self.from_comb, comb[:, :, _FIRST_STRIKE:])
        expected = (by_strike[:, :, None] + self.from_order).flatten(2)
        seen = _mixed(self.pairing, torch.cat([*self._sideband_heights(maps), shaft], 1))
        for_hidden, for_faults = torch.split(expected, [_PAIRING_WIDTH, len(PAIRED_FAULTS)], 1)
        pairings = _mixed(self.likelihood, (seen + for_hidden).relu()) + for_faults + shaft[:, :1]
        healthy, cage = torch.split(self.unpaired(comb.amax(2)), 1, 1)
        logits = torch.cat([healthy, pairings.logsumexp(2) - math.log(pairings.shape[2]), cage], 1)
        return logits, torch.unflatten(pairings, 2, (len(ORDER_BINS), -1))

    def _sideband_heights(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        prominence = _widened((maps[:, 0:1] + maps[:, 1:2]) / 2, 5)[:, 0]
        heights = functional.pad(prominence, (_MARGIN, _MARGIN)).index_select(1, self._sidebands)
        below, above = torch.unflatten(heights, 1, (2, len(_SIDEBANDS), -1)).unbind(1)
        # Modulation puts a line on both sides, where chance seldom does.
        return torch.minimum(below, above), torch.maximum(below, above)


def whole_network(reader: CombReader) -> nn.Module:
    """Standardised windows to logits."""
    return nn.Sequential(EnvelopeSpectra(), reader).eval()
