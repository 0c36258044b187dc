"""From a window of vibration to its envelope spectra and its tones, with nothing to learn.

What is particular to a rig (gain, resonances, which band rings) is taken out here, so that the
network cannot learn it. What remains is how the noise is modulated, on a logarithmic axis where a
change of speed is only a shift.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

RATE_HZ = 20_000
WINDOW = 16384
MAPS = 4
BINS_AN_OCTAVE = 72
BINS = 620
LOWEST_HZ = 2.5

# Bands of 2.5 kHz that overlap by half.
_BAND_BINS = 2048
_BANDS = 7
_ENVELOPE_STEPS = 2 * _BAND_BINS
_SMOOTHING_BLOCK = 32
_TALLEST_TONE = 40


def _smoothed(spectra: Tensor) -> Tensor:
    """A running mean over five blocks, far cheaper than one over as many single bins."""
    blocks = functional.avg_pool1d(spectra, _SMOOTHING_BLOCK)
    means = functional.avg_pool1d(blocks, 5, 1, 2, count_include_pad=False)
    smooth: Tensor = functional.interpolate(means, scale_factor=_SMOOTHING_BLOCK, mode="linear")
    return smooth


def _magnitude(pairs: Tensor) -> Tensor:
    return (pairs[..., 0].square() + pairs[..., 1].square()).sqrt()


def _tones(pairs: Tensor) -> Tensor:
    """How far each low bin of the plain spectrum stands over its floor. The shaft shows here."""
    low = functional.pad(pairs[:, :, : _BAND_BINS // 2 + 1], (0, 0, 1, 0))
    hann = _magnitude(2 * low[:, :, 1:-1] - low[:, :, :-2] - low[:, :, 2:]) + 1e-6
    size = torch.stack([hann, (hann + functional.pad(hann[:, :, 1:], (0, 1))) / 2], 3).flatten(2)
    return (size / _smoothed(size.log()).exp()).clamp(max=_TALLEST_TONE)[:, 0]


def _arch(steps: int) -> Tensor:
    return torch.sin(math.pi * (torch.arange(steps) + 0.5) / steps)


class EnvelopeSpectra(nn.Module):
    """`[batch, 1, WINDOW]` standardised samples to `[batch, MAPS, BINS]` log prominences."""

    def __init__(self) -> None:
        super().__init__()
        along = torch.linspace(0, 1, WINDOW)
        to_edge = (32 * torch.minimum(along, 1 - along)).clamp(0, 1)
        self._fade = torch.sin(math.pi / 2 * to_edge).square() / WINDOW**0.5
        # Shaft harmonics live below this, and bearings do not.
        self._high_pass = ((torch.arange(WINDOW // 2) * RATE_HZ / WINDOW - 200) / 300).clamp(0, 1)
        self._band_taper = _arch(_BAND_BINS).sqrt()[:, None] / _BAND_BINS**0.5
        self._time_taper = _arch(_BAND_BINS)
        # Each logarithmic bin takes the highest of the linear ones that it covers.
        spread = torch.arange(BINS) + torch.linspace(-0.5, 0.5, 9)[:, None]
        frequencies_hz = LOWEST_HZ * 2 ** (spread / BINS_AN_OCTAVE)
        self._covered = (frequencies_hz * 2 * WINDOW / RATE_HZ).round().long()

    def forward(self, windows: Tensor) -> Tensor:
        pairs = torch.view_as_real(torch.fft.rfft(windows * self._fade))[:, :, : WINDOW // 2]
        depth = self._modulation(self._whitened(pairs))
        prominence = depth / (_smoothed((depth + 0.05).log()).exp() + 0.1)
        in_any_band = [each[:, :_BANDS].amax(1) for each in (prominence, depth)]
        maps = torch.stack(
            [in_any_band[0], prominence[:, _BANDS], in_any_band[1], _tones(pairs)], 1
        )
        return (1 + maps[:, :, self._covered].amax(2)).log()

    def _whitened(self, pairs: Tensor) -> Tensor:
        """Every bin made equal, so that tones, whose beats pass for impacts, count for nothing."""
        size = _magnitude(pairs)
        # A band that the sensor does not reach stays empty, rather than being raised to noise.
        floor = 1e-3 * size.mean(-1, keepdim=True) + 1e-12
        return pairs * (self._high_pass / (size + floor))[..., None]

    def _modulation(self, spectra: Tensor) -> Tensor:
        """The envelope spectrum of each band and of all together, as shares of the envelope."""
        halves = torch.unflatten(spectra, 2, (_BANDS + 1, _BAND_BINS // 2))
        bands = torch.cat([halves[:, :, :-1], halves[:, :, 1:]], 3) * self._band_taper
        padded = functional.pad(bands, (0, 0, 0, _ENVELOPE_STEPS - _BAND_BINS))
        # The forward transform runs time backwards, which an envelope spectrum does not show.
        envelopes = _magnitude(torch.view_as_real(torch.fft.fft(torch.view_as_complex(padded))))
        envelopes = (envelopes[..., 0::2] + envelopes[..., 1::2]) / 2
        mean = (envelopes * self._time_taper).sum(-1, keepdim=True) / self._time_taper.sum()
        swings = (envelopes - mean) / (mean + 0.1) * self._time_taper
        swings = torch.cat([swings, swings.sum(2, keepdim=True) / _BANDS**0.5], 2).flatten(1, 2)
        lines = torch.view_as_real(torch.fft.rfft(functional.pad(swings, (0, _BAND_BINS))))
        return _magnitude(lines[:, :, :_BAND_BINS]) * (50 / _BAND_BINS)
